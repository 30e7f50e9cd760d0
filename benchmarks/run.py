"""Time every feature beside a baseline from the same run, and print a Markdown table.

The exit status is 1 if any answers disagree or a ratio misses its goal.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from cases import GROUPS

# A small parent, since a child's peak memory starts at that of the process that made it.
MEASURE_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def call(job):
    return job() if callable(job) else subprocess.run(job, check=True, capture_output=True, text=True).stdout


def timed(job):
    """The answer, and the best time of as many runs, from 1 to 50, as fit in a second."""
    times = []
    while sum(times) < 1 and len(times) < 50:
        started = time.perf_counter()
        answer = call(job)
        times.append(time.perf_counter() - started)
    return answer, min(times)


def peak_megabytes(job):
    """For a function, what Python and numpy allocate, without a solver's own memory. For a command, all."""
    if not callable(job):
        return int(call([sys.executable, "-c", MEASURE_CHILD, *job])) / 1e6
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(group.__name__ for group in GROUPS)}")
    parser.add_argument("--no-memory", action="store_true", help="skip the extra runs that measure memory")
    options = parser.parse_args()
    if unknown := set(options.groups) - {group.__name__ for group in GROUPS}:
        parser.error(f"unknown groups: {sorted(unknown)}")
    print("| Feature | Data | Time | Baseline | Its time | Ratio | Goal | Peak MB | Its peak MB | Agree |")
    print("|---|---|--:|---|--:|--:|--:|--:|--:|---|")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        chosen = [group for group in GROUPS if group.__name__ in options.groups or not options.groups]
        for case in (case for group in chosen for case in group(Path(folder))):
            (ours, seconds), (theirs, baseline) = timed(case.ours), timed(case.baseline)
            ratio, agrees = seconds / baseline, case.agrees(ours, theirs)
            missed = case.goal is not None and ratio > case.goal
            peaks = ["" if options.no_memory else f"{peak_megabytes(job):,.1f}" for job in (case.ours, case.baseline)]
            cells = [case.feature, case.data, duration(seconds), case.baseline_name, duration(baseline)]
            cells += [f"{ratio:.2g}" if ratio < 10 else f"{ratio:,.0f}", f"{case.goal or ''}{' MISSED' * missed}"]
            print("|", " | ".join([*cells, *peaks, "yes" if agrees else "NO"]), "|", flush=True)
            failed |= missed or not agrees
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
