"""This is a local search over patterns of signs."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError

Found = TypeVar("Found")
NOT_ALL_SEARCHED = "No signs were found at which the model is feasible, but not all were searched: give signs=."
_PATIENCE = 4096  # infeasible patterns after which the search gives up
_GAIN = 1e-9  # as a share of the loss


def flip_signs(signs: Floats, free: list[int], attempt: Callable[[Floats, float], tuple[float, Found] | None]) -> Found:
    """Flip one sign at a time while the loss falls. Until some pattern is feasible, widen the search.

    `attempt(signs, loss_to_beat)` gives a loss and what has it, or None for signs that cannot beat that loss.
    """
    queue = [signs]
    tried: set[bytes] = set()
    failures: list[SolveError] = []
    best: tuple[float, Found] | None = None
    while queue and (best or len(tried) < _PATIENCE):
        pattern = queue.pop(0)
        if pattern.tobytes() in tried:
            continue
        tried.add(pattern.tobytes())
        flips = (np.where(np.arange(len(signs)) == term, -pattern, pattern) for term in free)
        try:
            found = attempt(pattern, best[0] if best else np.inf)
        except LimitError:
            if best is None:
                raise
            break
        except SolveError as error:
            failures.append(error)
            if best is None:
                queue += flips
            continue
        if found and (best is None or found[0] < best[0] * (1 - _GAIN)):
            best, queue = found, list(flips)
    if best is not None:
        return best[1]
    if len(tried) < 2 ** len(free):
        raise SolveError(NOT_ALL_SEARCHED)
    raise next((error for error in failures if not isinstance(error, InfeasibleError)), failures[0])
