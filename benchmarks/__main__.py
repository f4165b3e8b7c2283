"""Times betahat beside each peer that is installed, checks the answers, and prints the ratios.

Nothing is installed. Each contestant runs alone, in its own process, on all cores.
"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.contestant import OURS
from benchmarks.job import Data, R, all_jobs

ROOT = Path(__file__).parents[1]


def run(command):
    # The peers' Python need not have betahat: job files only import its lazy top level.
    paths = os.pathsep.join(map(str, (ROOT, ROOT / "src")))
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}
    )
    if done.returncode:
        return {"failed": (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]}
    return json.loads(done.stdout.splitlines()[-1])


def run_r(job, peer, folder, options):
    if not shutil.which(options.rscript):
        return {"absent": "R"}
    if not (folder / "columns").exists():
        export_columns(Data(folder).polars, folder)
    (folder / "job.R").write_text(f"{peer.setup}\ntimed <- function() {{\n{peer.timed}\n}}\n")
    script = ROOT / "benchmarks" / "contestant.R"
    return run(
        [options.rscript, script, folder, str(options.runs), str(job.calls), *peer.packages.split()]
    )


def export_columns(table, folder):
    """In forms that base R reads quickly and exactly."""
    files = []
    for column in table:
        files.append(f"{column.name}.{'double' if column.dtype.is_numeric() else 'text'}")
        if column.dtype.is_numeric():
            column.cast(pl.Float64).to_numpy().tofile(folder / files[-1])
        else:
            column.to_frame().write_csv(folder / files[-1], include_header=False)
    (folder / "columns").write_text("\n".join(files) + "\n")


@lru_cache(maxsize=1)
def prepared(table, rows):
    """A folder with the job's table, kept while the next job wants the same one."""
    folder = tempfile.TemporaryDirectory()
    table(rows).lazy().sink_parquet(Data(Path(folder.name)).parquet)
    return folder


def measure(job, rows, options):
    folder, results = Path(prepared(job.table, rows).name), {}
    for who, peer in {OURS: job.ours, **({} if options.alone else job.peers)}.items():
        if isinstance(peer, R):
            results[who] = run_r(job, peer, folder, options)
        else:
            python = sys.executable if who.startswith(OURS) else options.peer_python
            arguments = [job.name, who, folder, str(options.runs)]
            results[who] = run([python, "-m", "benchmarks.contestant", *arguments])
    return results


def agrees(ours, theirs, tolerance):
    if ours is None or theirs is None:
        return True
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=tolerance, atol=0)


def report(job, rows, results):
    """The job's row of the table, and whether all went well."""
    ours = results.pop(OURS)
    if "seconds" not in ours:
        return (
            f"| {job.title} | {job.size} | failed: {ours.get('failed') or ours['absent']} |",
            False,
        )
    times, remarks = {}, []
    for who, result in results.items():
        if "seconds" not in result:
            remarks.append(
                f"{who} {'not installed' if 'absent' in result else 'FAILED: ' + result['failed']}"
            )
        elif agrees(ours["answer"], result["answer"], job.tolerance):
            times[who] = result["seconds"]
        else:
            remarks.append(f"{who} DISAGREES")
    peers = [
        f"{who} {seconds:.3g}" for who, seconds in sorted(times.items(), key=lambda item: item[1])
    ]
    ratio = min(times.values()) / ours["seconds"] if times else None
    missed = ratio and job.target and ratio < job.target
    cells = [
        job.title,
        job.size if rows == job.rows else f"{rows:,} rows",
        f"{ours['seconds']:.3g}",
        ", ".join(peers + remarks),
        f"{ratio:.3g}×" if ratio else "",
        f"{job.target:.3g}×{' missed' if missed else ''}" if job.target else "",
        f"{ours['added']:.0f} / {ours['peak']:.0f}" if ours["peak"] else "",
    ]
    return f"| {' | '.join(cells)} |", all(remark.endswith("not installed") for remark in remarks)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "jobs",
        nargs="*",
        default=["targets"],
        help="names of jobs, or of groups: targets, shapes, scale",
    )
    parser.add_argument("--list", action="store_true", help="list the jobs")
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--times", type=float, default=1, help="multiply each job's rows by this")
    parser.add_argument("--alone", action="store_true", help="time betahat only")
    parser.add_argument("--peer-python", default=os.environ.get("PEER_PYTHON", sys.executable))
    parser.add_argument("--rscript", default=os.environ.get("RSCRIPT", "Rscript"))
    options, jobs = parser.parse_args(), all_jobs().values()
    if options.list:
        print("\n".join(f"{job.group:8} {job.name:28} {job.title}" for job in jobs))
        return 0
    if unknown := set(options.jobs) - {name for job in jobs for name in (job.name, job.group)}:
        parser.error(f"no job or group is named {', '.join(unknown)}; see --list")
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does on installing
    print("| Job | Size | betahat, s | Peers, s | Ratio | Target | MB added / peak |")
    print("|---|---|---|---|---|---|---|")
    all_well = True
    for job in jobs:
        if {job.name, job.group} & set(options.jobs) and (job.scales or options.times == 1):
            rows = round(job.rows * options.times)
            line, well = report(job, rows, measure(job, rows, options))
            print(line, flush=True)
            all_well &= well
    return 0 if all_well else 1


if __name__ == "__main__":
    sys.exit(main())
