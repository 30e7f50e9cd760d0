"""Record the work that runs in this package, not on a solver."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fuzzymodels.solvers.dispatch import Solvers


@contextmanager
def own_stage(solvers: Solvers, name: str, problem_class: str) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        stage = solvers.record_own(name, "fuzzymodels", problem_class)
        stage.solves += 1
        stage.seconds += time.perf_counter() - started
