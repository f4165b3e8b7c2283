"""Times one Python contestant in a process of its own, and prints the result as JSON."""

import json
import re
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.job import Data, all_jobs

OURS = "betahat"
# A first run this long is warm enough, and too slow to repeat many times.
LONG_SECONDS = 5


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def first_call(call):
    """The answer, the seconds taken, and on Linux the memory held before and at the peak."""
    on_linux = sys.platform == "linux"
    if on_linux:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS") if on_linux else None
    start = time.perf_counter()
    answer = call()
    return answer, time.perf_counter() - start, before, megabytes("VmHWM") if on_linux else None


def timed(call, calls):
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def main(name, who, folder, runs):
    job = all_jobs()[name]
    warnings.simplefilter("ignore")
    if who == OURS:
        import betahat.api.fitting  # noqa: F401  # Libraries are not part of a fit's memory.
    try:
        call = (job.ours if who == OURS else job.peers[who])(Data(Path(folder)))
    except ModuleNotFoundError as error:
        return {"absent": error.name}
    answer, seconds, before, peak = first_call(call)
    times = [timed(call, job.calls) for _ in range(int(runs) if seconds < LONG_SECONDS else 1)]
    return {
        "seconds": statistics.median(times),
        "answer": None if answer is None else np.asarray(answer, float).ravel().tolist(),
        "peak": peak,
        "added": peak and peak - before,
    }


if __name__ == "__main__":
    print("\n" + json.dumps(main(*sys.argv[1:])))
