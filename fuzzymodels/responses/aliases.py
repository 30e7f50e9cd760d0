"""Find the directions in which a fit's estimates can move without changing any fitted row."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.linalg import qr

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.matrices.spans import Span
from fuzzymodels.matrices.storage import (
    RANK_TOLERANCE,
    Matrix,
    column_lengths,
    entries,
    is_dense,
    is_zero,
    row_sizes,
    scaled_columns,
    scaled_rows,
    stacked,
    without_noise,
)
from fuzzymodels.responses.coefficients import SPREADS
from fuzzymodels.responses.predictors import Coefficients, Predictor

Alias = dict[tuple[Hashable, str], float]  # a direction, by term and part
_INVOLVED = 1e-6  # a term's share in a direction of length 1


def aliases(sample: Sample, predictor: Predictor) -> list[Alias]:
    """A linear dependence among the terms is one for each part. Fuzzy coefficients' spreads act through |x|."""
    table = sample.table
    if table.is_well_conditioned:
        return []
    vertices = list(zip(table.positive, table.negative, strict=True))[: 4 if sample.x.fuzzy else 1]
    of_x = of_size = _dependences(stacked([table.factor @ (plus - minus) for plus, minus in vertices]))
    is_signed = not all(is_zero(minus) for _, minus in vertices)
    if isinstance(predictor, Coefficients) and predictor.tnorm == "min" and is_signed:
        of_size = _dependences(stacked([table.factor @ (plus + minus) for plus, minus in vertices]))
    if not (len(of_x) or len(of_size)):
        return []
    estimates = predictor.estimates()
    found = []
    for part in predictor.parts:
        for direction in of_size if part in SPREADS else of_x:
            alias = {(sample.terms[j], part): weight for j, weight in direction.items()}
            is_held = part in SPREADS and not any(estimates.get(key) for key in alias)  # none can go below 0
            if alias.keys() <= estimates.keys() and not is_held:
                found.append(alias)
    return found


def left_open(found: list[Alias], equations: Iterable[Alias]) -> list[Alias]:
    """Return the combinations of the directions that keep the equations, such as that a reference level is 0."""
    for equation in equations:
        effects = [_sum(weight * equation.get(key, 0.0) for key, weight in alias.items()) for alias in found]
        if any(effects):
            pivot = int(np.argmax(np.abs(effects)))
            others = (number for number in range(len(found)) if number != pivot)
            found = [_less(found[k], effects[k] / effects[pivot], found[pivot]) for k in others]
    return found


def _less(alias: Alias, factor: float, other: Alias) -> Alias:
    weights = {key: _sum([alias.get(key, 0.0), -factor * other.get(key, 0.0)]) for key in alias | other}
    return {key: weight for key, weight in weights.items() if weight}


def _sum(terms: Iterable[float]) -> float:
    """Return the sum, or 0 if the terms cancel."""
    listed = list(terms)
    total = sum(listed)
    return total if abs(total) > _INVOLVED * sum(map(abs, listed)) else 0.0


def _dependences(design: Matrix) -> list[dict[int, float]]:
    """Return the dependences by column. Each has a column of its own, so it names only the terms that it involves."""
    sizes = column_lengths(design)
    sizes[sizes == 0] = 1.0
    design = scaled_columns(design, 1 / sizes)
    if is_dense(design):
        null = _dense_null_space(design)
    else:
        null = Span(design).null.T
        null = scaled_rows(null, 1 / row_sizes(null))
    found: list[dict[int, float]] = [{} for _ in range(null.shape[0])]
    for row, column, weight in zip(*entries(without_noise(null, _INVOLVED)), strict=True):
        found[row][column] = float(weight / sizes[column])
    return found


def _dense_null_space(design: Floats) -> Floats:
    """Return rows that span the null space, in reduced form."""
    rank = int((np.linalg.svd(design, compute_uv=False) > RANK_TOLERANCE).sum())
    if rank == design.shape[1]:
        return np.empty((0, rank))
    null = np.linalg.svd(design, full_matrices=len(design) < design.shape[1])[2][rank:]
    own = qr(null, mode="r", pivoting=True)[1][: len(null)]
    return np.linalg.solve(null[:, own], null)
