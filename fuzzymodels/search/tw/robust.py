"""A robust T_W fit reweights the rows as any other does, but each refit descends from the last one's point."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import LimitError
from fuzzymodels.data.sample import Sample
from fuzzymodels.search.robust import ROBUST_LOSSES, Reweighting, Trial
from fuzzymodels.search.signs import Signs
from fuzzymodels.search.tw.descent import ROUGH, Descent, Point
from fuzzymodels.search.tw.patterns import LocalMinimum, SignSearch

LOSSES = ("squared", *ROBUST_LOSSES)
_TRIAL_STARTS = 2  # for each set of rows that the trimmed fit tries


def reweighted(
    loss: str, search: SignSearch, sample: Sample, signs: Signs, plain: LocalMinimum
) -> tuple[Descent, Point, Floats]:
    """Go from the least squares fit to the robust one, and return that with its rows' weights."""

    def trial(weights: Floats, descent: Descent, point: Point) -> Trial:
        squares = descent.distance.squared(descent.predictor(point.z).predict(sample.x), sample.y)
        return Trial(weights, np.sqrt(squares), (descent, point))

    def refit(weights: Floats, near: Trial | None) -> Trial:
        weighted = sample.weighted(sample.row_weights * weights)
        if near is None:
            with suppress(LimitError):
                return trial(weights, *replace(search, starts=_TRIAL_STARTS).best(weighted, signs))
        descent, point = plain if near is None else near.fit
        descent = descent.on_rows(weighted)
        return trial(weights, descent, descent.run(descent.point(point.z), ROUGH))

    reweighting = Reweighting(loss, sample, refit, search.random, is_late=lambda: search.solvers.limits.is_up)
    best = reweighting.run(trial(np.ones(len(sample)), *plain))
    # The outliers may have misled the first search, about the signs too.
    with suppress(LimitError):
        searched = search.best(sample.weighted(sample.row_weights * best.weights), signs)
        best = reweighting.converged(trial(best.weights, *searched))
    descent, point = best.fit
    return descent, search.refined(descent, point), best.weights
