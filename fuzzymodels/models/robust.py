"""A robust fit around any estimator that fits a distance. With d_i as row i's distance from the fit:

    trimmed     minimise the sum of the `keep` smallest d_i^2                         (Rousseeuw 1984)
    bisquare    refit with the weights max(1 - (d_i / 4.685 s)^2, 0)^2 until they stay
    huber       refit with the weights min(1.345 s / d_i, 1) until they stay

The scale s is the median d_i / 0.6745. The bisquare starts from the trimmed fit and holds that fit's s, so outliers
in x lose their pull. Huber's loss starts from the fit of all rows, and bounds the pull of outliers in y only.
"""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import clone

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import check_choice, check_number, check_seed
from fuzzymodels.common.errors import InputError
from fuzzymodels.core import ROBUST_LOSSES, Details, Reweighting, Trial, Wrapper, unwrapped
from fuzzymodels.numbers.distance import squared_distance


class RobustRegressor(Wrapper):
    """This fits `estimator` with less weight, or none, on the rows that lie far from the fit of the others.

    loss           "bisquare", "huber" or "trimmed"
    keep           the number of rows, by weight, that the trimmed fit keeps; by default (rows + terms + 1) // 2
    random_state   the seed of the trimmed fit's starts; None draws a new one

    `robust_weights_` has a factor from 0 to 1 for each row, and `outliers_` the labels of the rows that are left
    out. `objective_`, `result_` and `statistics_` are those of the last fit, which has these weights.
    """

    title = "Robust regression"

    estimator: Any
    loss: str = "bisquare"
    _: KW_ONLY
    keep: float | None = None
    random_state: Any = 0

    def final_fit(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        quick = clone(self.inner())
        if getattr(quick, "prove", False):  # Only the last fit's bound is shown.
            quick.set_params(prove=False)
        quick.fit(X, y, sample_weight)
        # Every fit has the terms of all rows, or it could not predict a level whose rows it has left out.
        estimator = quick.with_same_terms()
        sample = estimator.sample(X, y, sample_weight)
        distance = getattr(estimator, "distance", "diamond")

        def trial(weights: Floats, fitted: Any) -> Trial:
            innermost, _ = unwrapped(fitted)  # It predicts on the scale of the sample's y.
            predicted = innermost.predict(sample.given[0])[sample.positions.to_numpy()]
            return Trial(weights, np.sqrt(squared_distance(predicted, sample.y, distance)), None)

        def refit(weights: Floats, near: Trial | None) -> Trial:
            return trial(weights, clone(estimator).fit(X, y, sample.by_position(sample.row_weights * weights)))

        reweighting = Reweighting(self.loss, sample, refit, np.random.default_rng(self.random_state), self.keep)
        best = reweighting.run(trial(np.ones(len(sample)), quick))
        self.robust_weights_ = sample.by_position(best.weights)
        self.outliers_ = sample.labels_of(np.flatnonzero(reweighting.are_outliers(best)).tolist())
        if hasattr(self.inner(), "prove"):
            estimator.set_params(prove=self.inner().prove)
        return estimator, X, y, sample.by_position(sample.row_weights * best.weights)

    def check_parameters(self) -> None:
        self.check_inner()
        check_choice("loss", self.loss, ROBUST_LOSSES)
        check_seed(self.random_state)
        if self.keep is not None:
            check_number("keep", self.keep, 1)
            if self.loss == "huber":
                raise InputError('keep= is for a trimmed fit, which loss="huber" does not make.')
        if self.inner().is_set_by_extremes:
            raise InputError(
                f"RobustRegressor needs an estimator that fits a distance, but {type(self.inner()).__name__} fits "
                "a band to the extreme rows. Use TanakaRegressor's max_outliers=, or QuantileRegressor."
            )

    def details(self) -> Details:
        lines, notes = super().details()
        loss = f"{self.loss}; the rows, the objective, the status and the criteria are those of the final weights"
        return lines | {"loss": loss, "outliers": str(len(self.outliers_))}, notes
