"""The directions in which a fit's estimates can move without changing any fitted row."""

from collections.abc import Hashable

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.responses.coefficients import SPREADS
from fuzzymodels.responses.predictors import Coefficients, Predictor

Alias = dict[tuple[Hashable, str], float]  # a direction, by term and part
_DEPENDENT = 1e-12  # a singular value, for columns of length 1
_INVOLVED = 1e-6  # a term's share in a direction of length 1


def aliases(sample: Sample, predictor: Predictor) -> list[Alias]:
    """A linear dependence among the terms is one for each part. Fuzzy coefficients' spreads act through |x|."""
    table = sample.table
    plus, minus = np.array(table.positive), np.array(table.negative)
    vertices = slice(None) if sample.x.fuzzy else slice(1)
    of_x = of_size = _null_space(table.factor @ (plus - minus)[vertices])
    if isinstance(predictor, Coefficients) and predictor.tnorm == "min" and minus.any():
        of_size = _null_space(table.factor @ (plus + minus)[vertices])
    if not (len(of_x) or len(of_size)):
        return []
    estimates, found = predictor.estimates(), []
    for part in predictor.parts:
        for direction in of_size if part in SPREADS else of_x:
            alias = {(sample.terms[j], part): float(direction[j]) for j in np.flatnonzero(direction)}
            is_held = part in SPREADS and not any(estimates.get(key) for key in alias)  # none can go below 0
            if alias.keys() <= estimates.keys() and not is_held:
                found.append(alias)
    return found


def _null_space(by_vertex: Floats) -> Floats:
    """Its rows. Each has a term of its own, so that a dependence names only the terms that it involves."""
    design = np.concatenate(by_vertex)
    sizes = np.sqrt(np.square(design).sum(axis=0))
    sizes[sizes == 0] = 1.0
    design = design / sizes
    rank = int((np.linalg.svd(design, compute_uv=False) > _DEPENDENT).sum())
    if rank == len(sizes):
        return np.empty((0, rank))
    from scipy.linalg import qr

    null = np.linalg.svd(design, full_matrices=len(design) < len(sizes))[2][rank:]
    own = qr(null, mode="r", pivoting=True)[1][: len(null)]
    null = np.linalg.solve(null[:, own], null)
    directions: Floats = np.where(np.abs(null) > _INVOLVED, null, 0.0) / sizes
    return directions
