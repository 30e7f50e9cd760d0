"""Time every feature beside a baseline from the same run, and print a Markdown table.

The exit status is 1 if any answers disagree or a ratio, a peak or its growth exceeds its limit.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from analysis_cases import decisions, significance
from branch_cases import fuzzy_bands, quantiles_and_kernels
from cases import GROUPS
from command_cases import commands
from feature_cases import features
from forecast_cases import backtests
from formula_cases import formulas
from methods import comparison_methods
from nonlinear_cases import nonlinear_models
from search_cases import searches
from tw_cases import tw_against_solvers
from wide_cases import many_columns, many_levels, selection
from wrapper_cases import wrappers

GROWTH_LIMIT = 12  # for ten times the rows

# A small parent, since a child's peak memory starts at that of the process that made it.
MEASURE_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def call(job):
    return job() if callable(job) else subprocess.run(job, check=True, capture_output=True, text=True).stdout


def timed(job):
    """The answer, and the best time of 1 to 50 runs: more for quicker jobs."""
    times = []
    while (sum(times) < 1 and len(times) < 50) or (sum(times) < 3 and len(times) < 3):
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
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def measure(case):
    """Print the case's row. Returns its time, its peak memory, and whether all is well."""
    (ours, seconds), (theirs, baseline) = timed(case.ours), timed(case.baseline)
    ratio, agrees, peak = seconds / baseline, case.agrees(ours, theirs), peak_megabytes(case.ours)
    missed = ratio > (case.goal or ratio) or peak > case.megabytes
    cells = [case.feature, case.data, duration(seconds), case.baseline_name, duration(baseline)]
    cells += [f"{ratio:.2g}" if ratio < 10 else f"{ratio:,.0f}", f"{case.goal or ''}{' MISSED' * missed}"]
    cells += [f"{peak:,.1f}", f"{peak_megabytes(case.baseline):,.1f}", "yes" if agrees else "NO"]
    print("|", " | ".join(cells), "|", flush=True)
    return seconds, peak, agrees and not missed


def report_growth(results):
    """For each feature measured at 100,000 and at 1,000,000 rows. Returns whether all grow slowly enough."""
    print("\n| Feature | Data | Time grows by | Memory grows by |\n|---|---|--:|--:|")
    is_linear = True
    for (feature, data), small in results.items():
        if data.startswith("100,000") and (large := results.get((feature, data.replace("100,000", "1,000,000")))):
            time_factor, memory_factor = large[0] / small[0], large[1] / small[1]
            is_linear &= max(time_factor, memory_factor) <= GROWTH_LIMIT
            print(f"| {feature} | {data} | {time_factor:.1f} | {memory_factor:.1f} |")
    return is_linear


def main():
    wide = many_levels, many_columns, selection, searches
    others = tw_against_solvers, comparison_methods, formulas, decisions, significance, features, commands
    others += wrappers, nonlinear_models, quantiles_and_kernels, fuzzy_bands, backtests
    groups = {group.__name__: group for group in (*GROUPS, *wide, *others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(groups)}")
    chosen = parser.parse_args().groups or list(groups)
    if unknown := set(chosen) - set(groups):
        parser.error(f"unknown groups: {sorted(unknown)}")
    print("| Feature | Data | Time | Baseline | Its time | Ratio | Limit | Peak MB | Its peak MB | Agree |")
    print("|---|---|--:|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        results = {(case.feature, case.data): measure(case) for name in chosen for case in groups[name](Path(folder))}
    return int(not (report_growth(results) and all(result[2] for result in results.values())))


if __name__ == "__main__":
    sys.exit(main())
