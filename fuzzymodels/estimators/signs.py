"""The side of zero on which the coefficient of each fuzzy input lies."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InfeasibleError, InputError, unknown

Signs = Mapping[Hashable, int] | Sequence[int] | None
Found = TypeVar("Found")
_PATIENCE = 4096  # infeasible patterns after which the constraints count as infeasible


def starting_signs(sample: Sample, fixed: Signs) -> tuple[Floats, list[int]]:
    """Those of least squares on the centroids, unless the user fixed them; and the terms that may flip.

    A crisp column's coefficient needs no sign, and has 0.
    """
    signs, fuzzy = np.zeros(len(sample.terms)), sample.fuzzy_terms
    given = _given_signs(sample, fixed)
    free = [term for term in fuzzy if term not in given]
    if free:
        rows = slice(None, None, 1 + len(sample) // 50000)
        columns = [sample.x.column(column, rows).centroid for column in range(sample.x.centers.shape[1])]
        root = np.sqrt(sample.row_weights[rows])
        design = np.array([np.ones(len(root))] * sample.has_intercept + columns).T * root[:, None]
        sizes = np.linalg.norm(design, axis=0)
        slopes = np.linalg.lstsq(design / np.where(sizes > 0, sizes, 1), sample.y[rows].centroid * root)[0]
        signs[free] = np.where(slopes[free] < 0, -1, 1)
    signs[list(given)] = list(given.values())
    return signs, free


def _given_signs(sample: Sample, fixed: Signs) -> dict[int, int]:
    if fixed is None:
        return {}
    inputs = sample.terms[sample.has_intercept :]
    if not isinstance(fixed, Mapping):
        if np.ndim(fixed) != 1 or len(fixed) != len(inputs):
            raise InputError(f"signs must be a dict by column name, or one sign for each of {inputs}.")
        fixed = dict(zip(inputs, fixed, strict=True))
    for name, sign in fixed.items():
        if name not in sample.terms:
            raise unknown("column in signs:", name, inputs)
        if sign not in (1, -1):
            raise InputError(f"The sign of {name!r} must be 1 or -1, not {sign!r}.")
    return {sample.terms.index(name): sign for name, sign in fixed.items()}


def signs_by_term(sample: Sample, signs: Floats) -> dict[Hashable, int]:
    return {term: int(sign) for term, sign in zip(sample.terms, signs, strict=True) if sign}


def search_signs(
    signs: Floats, free: list[int], attempt: Callable[[Floats, float], tuple[float, Found]]
) -> tuple[Floats, Found]:
    """Flip one sign at a time while the loss falls.

    `attempt(signs, loss_to_beat)` gives a loss and a fit, or raises InfeasibleError.
    """
    tried: set[bytes] = set()
    best: tuple[float, Floats, Found] | None = None
    failure = None
    queue = [signs]
    while queue:
        candidate = queue.pop(0)
        if candidate.tobytes() in tried:
            continue
        tried.add(candidate.tobytes())
        try:
            loss, found = attempt(candidate, best[0] if best else np.inf)
        except InfeasibleError as error:
            failure = error
            if best is None:  # until some pattern is feasible, widen the search
                queue = queue + _flips(candidate, free) if len(tried) < _PATIENCE else []
            continue
        if best is None or loss < best[0] - 1e-9 * abs(best[0]):
            best, queue = (loss, candidate, found), _flips(candidate, free)
    if best is None:
        assert failure is not None
        raise failure
    return best[1], best[2]


def _flips(signs: Floats, free: list[int]) -> list[Floats]:
    return [np.where(np.arange(len(signs)) == term, -signs, signs) for term in free]
