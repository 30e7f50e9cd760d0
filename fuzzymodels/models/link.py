"""A model of g(y), where the link g is the log or the logit. The logit gives fuzzy logistic regression.

    cut_h(prediction) = g^-1(cut_h(inner prediction))       at every level h

So the prediction's sides are straight on the link's scale, and curved on y's. The inner estimator is fitted to the
trapezoid through g of y's core and g of y's h-cut, where h is that estimator's level, or 0 if it has none. A band
thus holds y's own h-cut.
"""

from functools import cache
from typing import Any

import pandas as pd

from fuzzymodels import metrics
from fuzzymodels.common.checks import UNLABELLED, check_aligned, check_choice, checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.core import Details, LevelChoice, Levels, LevelsOnScale, Wrapper, capability
from fuzzymodels.data.inputs import as_table, checked_output, output_name
from fuzzymodels.numbers.construct import to_scale
from fuzzymodels.numbers.scaled import Scaled
from fuzzymodels.numbers.scales import scale_code
from fuzzymodels.numbers.trapezoid import Trapezoid

LINKS = ("log", "logit")


def _chooses_h(estimator: Any) -> bool:
    return isinstance(estimator, LevelChoice) or (isinstance(estimator, Wrapper) and _chooses_h(estimator.inner()))


class LinkRegressor(Wrapper):
    """This fits `estimator` to log(y) or to logit(y), and maps its predictions back exactly.

    link   "log" for a positive y, or "logit" for one strictly between 0 and 1

    The coefficients, the hooks and `objective_` are on the link's scale. Predictions and criteria are on y's.
    """

    title = "Regression through a link"

    estimator: Any
    link: str = "log"

    def final_fit(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        return self.inner(), X, self.target(X, y, sample_weight, getattr(self.inner(), "h", 0.0)), sample_weight

    def output(self, prediction: Trapezoid[Any]) -> Trapezoid[Any]:
        return Scaled(*prediction.parts, scale_code(self.link))

    def target(self, X: Any, y: Any, sample_weight: Any, h: float) -> pd.Series:
        """Return what the inner estimator is fitted to, if its level is h."""
        table = as_table(X)
        observed, name = checked_output(y, table), output_name(y)
        check_aligned(X=table, y=y, sample_weight=sample_weight)
        if _chooses_h(self.inner()) and observed.spread.any():
            raise InputError(
                f"LinkRegressor maps a fuzzy y's h-cut, so it needs h before {type(self.inner()).__name__} has "
                "chosen it. Put a TanakaRegressor inside instead, and choose h with fm.sweep_h."
            )
        labels = row_labels(table if isinstance(table, pd.DataFrame) else y, len(observed))
        target = pd.Series(to_scale(observed, self.link, h, labels, f"Column {name!r}"), labels)
        target.name = f"{self.link}({name})"
        target.attrs[UNLABELLED] = True  # The user's y has passed the check of the labels, and may have had none.
        return target

    def attributes(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        observed = checked_output(y, as_table(X))
        weights = checked_weights(sample_weight, pd.RangeIndex(len(observed)))
        if hasattr(self, "robust_weights_"):
            weights = self.robust_weights_ if weights is None else weights * self.robust_weights_
        statistics = metrics.totals(self.criteria, observed, self.predict(X), weights)
        return {"statistics_": statistics, "output_name_": output_name(y)}

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        self.check_parameters()
        observed = checked_output(y, as_table(X))

        @cache
        def for_cut(h: float) -> Levels:
            target = self.target(X, y, sample_weight, h)
            levels: Levels = capability(self.inner(), "fits_by_level", "sweep_h")(X, target, sample_weight)
            return levels

        return LevelsOnScale(for_cut, observed, self.link)

    def check_parameters(self) -> None:
        self.check_inner()
        check_choice("link", self.link, LINKS)
        if hasattr(self.inner(), "link"):
            raise InputError("A prediction has one scale, so a LinkRegressor cannot hold another.")

    def details(self) -> Details:
        lines, notes = super().details()
        link = f"{self.link}; the estimates and the objective are on its scale, and the criteria on that of y"
        return lines | {"link": link}, notes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
