"""A band that is fitted on the log or the logit scale is judged, at each level h, on the scale of y."""

from collections.abc import Callable

from fuzzymodels import metrics
from fuzzymodels.engine.fit import Fit
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import from_scale
from fuzzymodels.numbers.scales import scale_code
from fuzzymodels.search.levels import Levels


class LevelsOnScale(Levels):
    """`for_cut(h)` gives the band's fits to the target that has y's h-cut."""

    def __init__(self, for_cut: Callable[[float], Levels], y: FuzzyArray, scale: str) -> None:
        first = for_cut(0.0)
        super().__init__(first.method_at, first.sample, first.solvers, first.follow_scaling_law)
        self.for_cut, self.y, self.scale = for_cut, y, scale

    def fit(self, h: float) -> Fit:
        """Where y has no spreads, one target serves every level."""
        return self.for_cut(h if self.y.spread.any() else 0.0).fit(h)

    def statistics(self, h: float, criteria: tuple[metrics.Criterion, ...]) -> dict[str, metrics.Total]:
        fit = self.fit(h)
        predicted = from_scale(fit.predicted, scale_code(self.scale))
        fit.forget_predictions()
        return metrics.totals(criteria, self.y[fit.sample.positions.to_numpy()], predicted, fit.sample.weights)
