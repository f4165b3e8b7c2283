"""Times every public call and command once at three sizes, to show any that outgrows its job.

python -m benchmarks.every_call [ROWS ...]
"""

import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from io import BytesIO

import betahat as bh
from benchmarks.tables import formula, simulated, xs

SIZES = (200, 100_000, 10_000_000)
LINEAR, BINARY, COUNTS = (formula(outcome, *xs(4), "x0^2", "g5") for outcome in "ybn")


def command(*arguments):
    return lambda: subprocess.run(
        [sys.executable, "-m", "betahat", *arguments], check=True, capture_output=True
    )


def calls(rows):
    from sklearn.linear_model import Ridge

    d = simulated(rows, 4, (5, max(rows // 10, 20))).rename({f"g{max(rows // 10, 20)}": "id"})
    d.write_parquet("d.parquet")
    m, small, binary = bh.ols(LINEAR, d), bh.ols("y ~ x0", d), bh.logit(BINARY, d)
    m.save("m.json")
    return {
        "ols": lambda: bh.ols(LINEAR, d),
        "lpm": lambda: bh.lpm(BINARY, d),
        "logit": lambda: bh.logit(BINARY, d),
        "probit": lambda: bh.probit(BINARY, d),
        "poisson": lambda: bh.poisson(COUNTS, d),
        "ols, absorbing rows ÷ 10 text ids": lambda: bh.ols(f"{LINEAR} | id", d),
        "clogit": lambda: bh.clogit(f"{BINARY} | id", d),
        "by_group": lambda: bh.by_group(bh.ols, "y ~ x0 + x1", d, by="g5").coefficients(),
        "knn": lambda: bh.knn("y ~ x0 + x1", d, k=10),
        "learner": lambda: bh.learner(Ridge(), LINEAR, d),
        "read": lambda: bh.read("d.parquet"),
        "describe": lambda: bh.describe(d),
        "correlations": lambda: bh.correlations(d),
        "printing, test, anova, table": lambda: (str(m), m.test("g5"), m.anova(), bh.table([m])),
        "save, load": lambda: (m.save("m.json"), bh.load("m.json")),
        "with_se, HC3": lambda: m.with_se("HC3"),
        "compare": lambda: bh.compare(small, m),
        "predict": lambda: m.predict(interval="prediction"),
        "effects": binary.effects,
        "what_if": lambda: binary.what_if({"x0": "+1"}, by="g5"),
        "classify": binary.classify,
        "influence, vif": lambda: (m.influence(), m.vif()),
        "check": m.check,
        "select": m.select,
        "evaluate": lambda: bh.evaluate(m),
        "explain": m.explain,
        "plot": lambda: m.plot("checks").savefig(BytesIO()),
        "report": lambda: m.report("r.html"),
        **{
            f"betahat {name}": command(name, "d.parquet", LINEAR)
            for name in ("fit", "effects", "check", "select", "evaluate", "explain")
        },
        "betahat report": command("report", "d.parquet", LINEAR, "-o", "r.html"),
        "betahat describe": command("describe", "d.parquet"),
        "betahat predict": command("predict", "m.json", "d.parquet", "-o", "out.parquet"),
    }


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main(sizes):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, call in calls(SIZES[0]).items():  # Imports are not part of a call's time.
            if not name.startswith("betahat"):
                call()
        times = [{name: seconds(call) for name, call in calls(rows).items()} for rows in sizes]
    print(f"| Call | {' | '.join(f'{rows:,} rows' for rows in sizes)} |")
    print("|---" * (len(sizes) + 1) + "|")
    for name in times[0]:
        print(f"| {name} | {' | '.join(f'{each[name]:.2g}' for each in times)} |")


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or SIZES)
