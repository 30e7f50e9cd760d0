"""Which rows widen a band, and the fit that leaves the worst of them out (Hung and Yang 2006)."""

from itertools import count

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InfeasibleError
from fuzzymodels.estimators.driver import NO_ROWS, Driver
from fuzzymodels.progress import progress


def influences(driver: Driver) -> Floats:
    """For each row, the relative gain of the optimum when the row's constraints are dropped."""
    optimum, gains = driver.solve(), np.zeros(len(driver.table))
    for row in driver.deciding_rows(optimum):
        gains[row] = optimum.value - driver.solve({row}).value
    return np.where(gains > _noise(driver), gains / (abs(optimum.value) or 1.0), 0.0)


def worst_rows(driver: Driver, limit: int) -> frozenset[int]:
    """The set of at most `limit` rows whose dropping gains most; of equally good sets, a smallest.

    Only dropping a row that decides the optimum can improve it, so the search branches on those. Each
    branch keeps the rows of the branches before it, and no set is visited twice.
    """
    best, best_value, failure = NO_ROWS, np.inf, None
    level = [(NO_ROWS, NO_ROWS)]
    with progress(None, "leaving rows out") as bar:
        for depth in count():
            children = []
            for dropped, kept in level:
                bar.update()
                try:
                    optimum = driver.solve(dropped)
                except InfeasibleError as error:
                    failure, candidates = (
                        error,
                        driver.conflicting_rows(driver.base, dropped) if depth < limit else [],
                    )
                else:
                    candidates = driver.deciding_rows(optimum) if depth < limit else []
                    if optimum.value < best_value - _noise(driver):
                        best, best_value = dropped, optimum.value
                candidates = [row for row in candidates if row not in kept and row not in dropped]
                children += [(dropped | {row}, kept.union(candidates[:i])) for i, row in enumerate(candidates)]
            if not (level := children):
                break
    if failure is not None and best_value == np.inf:
        raise failure
    return best


def _noise(driver: Driver) -> float:
    return 1e-9 * float(np.abs(driver.base.cost).max())
