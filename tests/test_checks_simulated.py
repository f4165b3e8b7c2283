"""Planted faults are found and their remedies clear them; sound data is left alone."""

import json
import re
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import betahat as bh


class Fault(NamedTuple):
    check: str
    named: str
    """What the finding must mention."""
    outcome: object
    fit: object = bh.ols
    formula: str = "y ~ x + z + pos + g"
    options: dict = {}  # noqa: RUF012


class Draw:
    def __init__(self, rows, seed):
        self.rng = rng = np.random.default_rng([rows, seed])
        self.x, self.z, self.noise, wobble = rng.normal(size=(4, rows))
        self.pos, self.g = rng.uniform(1, 10, rows), rng.integers(0, 3, rows)
        self.size, self.twin = rng.lognormal(size=rows), self.x + wobble / rows**0.5
        self.t, self.unit = np.arange(rows), np.arange(rows) // 10
        self.walk = self.persistent(rng.normal(size=rows))
        self.line = self.x - 0.5 * self.z + 0.1 * self.pos + 0.3 * self.g

    def persistent(self, values):
        return lfilter([1], [1, -0.8], values)

    def event(self, index):
        return 1 * (index + self.rng.logistic(size=len(index)) > 0)

    def frame(self, y):
        names = ("x", "z", "pos", "size", "twin", "t", "unit", "walk")
        columns = {name: getattr(self, name) for name in names}
        return pl.DataFrame(columns | {"g": np.array(["a", "b", "c"])[self.g], "y": y})


CURVES = {
    "square": Fault("nonlinearity", "with z", lambda d: d.line + 0.5 * d.z**2 + d.noise),
    "wave": Fault("nonlinearity", "with pos", lambda d: d.line + 2 * np.sin(d.pos) + d.noise),
    "two curves": Fault("nonlinearity", "z", lambda d: d.x**2 + d.z**3 / 2 + d.noise),
    "log": Fault(
        "nonlinearity", "size", lambda d: np.log(d.size) + d.noise, formula="y ~ x + size"
    ),
    "product": Fault("nonlinearity", "x differs with z", lambda d: d.line + d.x * d.z + d.noise),
    "slopes": Fault("nonlinearity", "x differs with g", lambda d: d.line + d.x * d.g + d.noise),
    "growth": Fault("nonlinearity", "with x", lambda d: np.exp(d.x + 0.2 * d.noise)),
    "logit": Fault("nonlinearity", "with z", lambda d: d.event(d.x + d.z**2 - 1), bh.logit),
    "probit": Fault("nonlinearity", "with z", lambda d: d.event(d.x + d.z**2 - 1), bh.probit),
    "count": Fault(
        "nonlinearity", "with z", lambda d: d.rng.poisson(np.exp(1 - d.z**2 / 2)), bh.poisson
    ),
}
FAULTS = CURVES | {
    "funnel": Fault("unequal_variance", "Across pos", lambda d: d.line + d.pos * d.noise),
    "bow tie": Fault("unequal_variance", "Across z", lambda d: d.line + d.z * d.noise),
    "levels": Fault("unequal_variance", "Across g", lambda d: d.line + 2.0**d.g * d.noise),
    "persistence": Fault(
        "correlated_errors",
        "correlation 0.",
        lambda d: d.line + d.persistent(d.noise),
        options={"time": "t"},
    ),
    "panel": Fault(
        "correlated_errors", "unit", lambda d: d.persistent(d.noise), formula="y ~ walk | unit"
    ),
    "twins": Fault("collinearity", "twin", lambda d: d.line + d.noise, formula="y ~ x + z + twin"),
    "long tail": Fault(
        "outliers", "beyond ±3", lambda d: np.exp(d.x / 9 + d.noise), formula="y ~ x"
    ),
    "overdispersion": Fault(
        "overdispersion",
        "times as much",
        lambda d: d.rng.poisson(np.exp(1 + d.x / 2 + 0.7 * d.noise)),
        bh.poisson,
        options={"se": "classical"},
    ),
    "straight line": Fault("calibration", "expects", lambda d: d.event(4 * d.x), bh.lpm),
}
SOUND = {
    "ols": (bh.ols, lambda d: d.line + d.noise, {"time": "t"}),
    "weights": (bh.ols, lambda d: d.line + d.noise / d.pos**0.5, {"weights": "pos"}),
    "logit": (bh.logit, lambda d: d.event(d.line - 1), {}),
    "probit": (bh.probit, lambda d: 1 * (d.line / 2 + d.noise > 0), {}),
    "poisson": (bh.poisson, lambda d: d.rng.poisson(np.exp(d.line / 2)), {"se": "classical"}),
}


def row_of(model, check):
    return model.check().table.filter(check=check).row(0, named=True)


def remedied(fault, data, remedy):
    """The model that a user gets by pasting the first thing that the remedy offers."""
    if pasted := re.match(r"Use (\w+=.*?)\.( |$)", remedy):
        options = {name: json.loads(text) for name, text in re.findall(r"(\w+)=([^,]+)", pasted[1])}
        return fault.fit(fault.formula, data, **fault.options | options)
    fit = bh.logit if remedy.startswith("Use bh.logit") else fault.fit
    return fit(json.loads(re.search(r'"[^"]*~[^"]*"', remedy)[0]), data, **fault.options)


def planted(fault, rows, seed):
    """Whether the fault was found and named, and whether the remedy then cleared it."""
    draw = Draw(rows, seed)
    data = draw.frame(fault.outcome(draw))
    row = row_of(fault.fit(fault.formula, data, **fault.options), fault.check)
    if row["verdict"] != "problem" or fault.named not in row["finding"]:
        return False, False
    return True, row_of(remedied(fault, data, row["remedy"]), fault.check)["verdict"] != "problem"


def is_false_alarm(kind, rows, seed):
    (fit, outcome, options), draw = SOUND[kind], Draw(rows, seed)
    model = fit("y ~ x + z + pos + g", draw.frame(outcome(draw)), **options)
    return "problem" in model.check().table["verdict"]


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_and_its_remedy_clears_it(name):
    assert [planted(FAULTS[name], 1_000, seed) for seed in range(2)] == [(True, True)] * 2


@pytest.mark.parametrize("name", ["square", "funnel", "logit"])
def test_the_same_holds_when_remedies_are_tried_on_a_sample(name):
    assert planted(FAULTS[name], 40_000, 0) == (True, True)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize("kind", SOUND)
def test_sound_data_is_seldom_called_a_problem(kind):
    sizes = [50] * 70 + [500] * 29 + [30_000]
    assert sum(is_false_alarm(kind, rows, seed) for seed, rows in enumerate(sizes)) < 5


def test_slight_faults_in_large_data_are_minor():
    draw = Draw(200_000, 0)
    y = draw.line + 0.02 * draw.z**2 + lfilter([1, 0.03], [1], draw.noise) * (1 + 0.02 * draw.x)
    table = bh.ols("y ~ x + z + pos + g", draw.frame(y), time="t").check().table
    assert table["verdict"].to_list()[:3] == ["minor"] * 3
    assert "problem" not in table["verdict"]


def test_unequal_variance_is_not_mistaken_for_a_curve():
    draws = [Draw(300, seed) for seed in range(30)]
    models = [bh.ols("y ~ x + z", d.frame(d.x + np.exp(d.x) * d.noise)) for d in draws]
    assert sum(row_of(model, "nonlinearity")["verdict"] == "problem" for model in models) <= 1


@pytest.mark.parametrize(("name", "spread"), [("pos", np.abs), ("x", np.exp)])
def test_the_suggested_weights_make_prediction_intervals_cover(name, spread):
    draw = Draw(2_000, 0)
    data = draw.frame((values := getattr(draw, name)) + spread(values) * draw.noise)
    row = row_of(bh.ols(f"y ~ {name}", data, se="HC3"), "interval_coverage")
    assert row["verdict"] == "problem"
    weights = eval(re.search(r'w = (.*) and use weights="w"', row["remedy"])[1], {"data": data})
    weighted = bh.ols(f"y ~ {name}", data.with_columns(w=weights), weights="w")
    assert row_of(weighted, "interval_coverage")["verdict"] == "not detected"
    assert row_of(weighted, "unequal_variance")["verdict"] != "problem"


@pytest.mark.parametrize("rows", [[17], [17, 250, 251, 252]])
def test_remote_rows_are_named_alone_or_together(rows):
    draw = Draw(300, 0)
    y = draw.x + draw.noise
    draw.x[rows], y[rows] = 8, 2 if rows[1:] else -5
    data = draw.frame(y)
    row = row_of(bh.ols("y ~ x + z", data), "leverage")
    without = bh.ols("y ~ x + z", data.filter(~pl.col("t").is_in(rows)))
    assert row["verdict"] == "problem"
    assert all(str(place + 1) in row["finding"] for place in rows)
    shown = float(re.search(r" to ([\d.]+),", row["finding"])[1])
    assert shown == pytest.approx(without.coefficients()["estimate"][1], abs=0.05)
    assert row_of(without, "leverage")["verdict"] == "not detected"


def test_a_slope_is_watched_among_hundreds_of_rare_levels():
    draw = Draw(1_200, 0)
    y = draw.x + draw.noise
    draw.x[5], y[5] = 12, -5
    row = row_of(
        bh.ols("y ~ x + C(cell)", draw.frame(y).with_columns(cell=draw.t // 3)), "leverage"
    )
    assert (row["verdict"], row["finding"][:25]) == ("problem", "Without row 6 the x slope")


def test_a_miscoded_row_in_a_logit_is_shown_with_the_exact_refit():
    draw = Draw(300, 0)
    y = draw.event(2 * draw.x)
    draw.x[9], y[9] = 15, 0
    data = draw.frame(y)
    row = row_of(bh.logit("y ~ x", data), "leverage")
    slope = bh.logit("y ~ x", data.filter(pl.col("t") != 9)).coefficients()["estimate"][1]
    assert row["verdict"] == "problem"
    assert "Without row 10 " in row["finding"]
    assert f" to {slope:.1f}," in row["finding"]


def test_recording_errors_are_outliers():
    draw = Draw(500, 0)
    y = draw.line + draw.noise
    y[[3, 40, 77]] += [9, -14, 10]
    row = row_of(bh.ols("y ~ x + z + pos + g", draw.frame(y)), "outliers")
    assert (row["verdict"], "row 41" in row["finding"]) == ("problem", True)


@pytest.mark.parametrize("law", ["exponential", "lognormal"])
def test_skewed_errors_in_large_data_are_a_harmless_tail(law):
    draw = Draw(20_000, 0)
    data = draw.frame(draw.line + getattr(draw.rng, law)(size=20_000))
    table = bh.ols("y ~ x + z + pos + g", data).check().table
    assert table.filter(check="outliers")["verdict"].item() == "minor"
    assert "problem" not in table["verdict"]


@pytest.mark.parametrize("every", [20, 100])
def test_many_recording_errors_are_a_problem_in_large_data_too(every):
    draw = Draw(20_000, 0)
    data = draw.frame(draw.x + draw.noise + 12 * (draw.t % every == 0))
    assert row_of(bh.ols("y ~ x", data), "outliers")["verdict"] == "problem"


@pytest.mark.parametrize(("effects", "options"), [("", {"freq": "times"}), ("| unit", {})])
def test_outliers_are_shown_with_the_fit_that_leaves_them_out(effects, options):
    draw = Draw(300, 0)
    y, wrong = draw.x + draw.noise, np.argsort(draw.x)[-3:]
    y[wrong] += 20
    data = draw.frame(y).with_columns(times=1 + draw.g)
    both = [
        bh.ols(f"y ~ x {effects}", rows, **options)
        for rows in (data, data.filter(~pl.col("t").is_in(wrong.tolist())))
    ]
    shown = re.search(r"x slope goes from (\S+) to (\S+),", row_of(both[0], "outliers")["finding"])
    slopes = [model.coefficients()["estimate"][-1] for model in both]
    assert list(map(float, shown.groups())) == pytest.approx(slopes, abs=0.05)


def test_a_wrong_link_is_found():
    draw = Draw(20_000, 0)
    index = 2 * (draw.x + draw.z + draw.walk / 2)
    y = np.where(draw.rng.random(20_000) < 0.3, draw.event(0 * index), draw.event(3 * index))
    table = bh.logit("y ~ x + z + walk", draw.frame(y)).check().table
    assert {"link", "calibration"} <= set(table.filter(verdict="problem")["check"])
    assert table.filter(check="binned_residuals")["verdict"].item() == "minor"


def test_a_variable_that_hardly_varies_within_groups_goes_with_its_group_means():
    draw = Draw(1_000, 0)
    draw.x = draw.z[draw.unit] + draw.x / 20
    model = bh.logit("y ~ x + pos", draw.frame(draw.event(draw.x)), cre="unit")
    assert "x goes with the group means" in row_of(model, "collinearity")["finding"]


@pytest.mark.parametrize("effects", ["| pair", "+ C(pair)"])
def test_skewed_errors_in_small_groups_are_not_mistaken_for_a_curve(effects):
    draw = Draw(1_000, 0)
    data = draw.frame(draw.x + 3 * draw.size).with_columns(pair=draw.t // 4)
    model = bh.ols(f"y ~ x + z {effects}", data)
    assert row_of(model, "nonlinearity")["verdict"] == "not detected"
