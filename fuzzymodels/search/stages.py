"""The record of work that runs in this package, not on a solver."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fuzzymodels.solvers.dispatch import Dispatcher
from fuzzymodels.solvers.result import Stage


@contextmanager
def own_stage(dispatcher: Dispatcher, name: str, problem_class: str) -> Iterator[None]:
    key, started = (name, "fuzzymodels", problem_class), time.perf_counter()
    try:
        yield
    finally:
        stage = dispatcher.stages.setdefault(key, Stage(*key))
        stage.solves += 1
        stage.seconds += time.perf_counter() - started
