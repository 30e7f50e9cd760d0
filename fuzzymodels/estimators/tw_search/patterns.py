"""The best point over the plausible patterns of signs, on samples of the rows where there are many."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.estimators.coordinates import Coordinates
from fuzzymodels.estimators.driver import compiled_model
from fuzzymodels.estimators.signs import Signs, search_signs, starting_signs
from fuzzymodels.estimators.tw_search.descent import FINE, ROUGH, Descent, Point
from fuzzymodels.estimators.tw_search.starts import Multistart
from fuzzymodels.formulations.coefficients import Coefficients
from fuzzymodels.formulations.prediction import predict
from fuzzymodels.formulations.weakest import Sides
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.solvers.compile import component_key
from fuzzymodels.solvers.dispatch import Dispatcher

START_ROWS, COMPARISON_ROWS = 400, 10_000


@dataclass
class Search:
    """With many rows, the starts run on a small sample and are compared on a larger one."""

    model_for: Callable[[Coefficients], Any]  # the constraints on the coefficients, as a Pyomo model
    distance: Distance
    dispatcher: Dispatcher
    starts: int
    random: np.random.Generator
    bar: Any

    def best(self, sample: Sample, fixed: Signs) -> tuple[Descent, Point]:
        compared = self.subsample(sample, COMPARISON_ROWS + 100 * len(sample.terms))
        rows = START_ROWS + 20 * len(sample.terms)
        small = self.subsample(compared, rows) if len(compared) > 3 * rows else compared

        def attempt(signs: Floats, to_beat: float) -> tuple[float, tuple[Descent, Point]]:
            descent = self.descent(compared, signs)
            cores = descent.core_bound()
            if cores.loss >= to_beat:
                return np.inf, (descent, cores)
            quick = descent if small is compared else self.on_rows(descent, small)
            found = Multistart(quick, descent, self.random, self.bar).run(cores.z, self.starts, to_beat)
            ends = (self.refined(descent, p) if compared is sample else descent.run(p, ROUGH) for p in found)
            point = min(ends, key=lambda p: p.loss)
            return point.loss, (descent, point)

        descent, point = search_signs(*starting_signs(sample, fixed), attempt)[1]
        if compared is not sample:
            descent = self.on_rows(descent, sample)
            self.bar.set_description("refining on all rows")
            point = descent.run(descent.point(point.z), FINE)
        return descent, point

    def refined(self, descent: Descent, point: Point) -> Point:
        return descent.run(point, FINE, through_ties=len(descent.sides) < 10 * START_ROWS)

    def subsample(self, sample: Sample, rows: int) -> Sample:
        if len(sample) <= rows:
            return sample
        return sample.take(np.sort(self.random.choice(len(sample), rows, replace=False)))

    def descent(self, sample: Sample, signs: Floats) -> Descent:
        coefficients = Coefficients("trapezoidal", sample.terms, signs)
        model = self.model_for(coefficients)
        compiled = compiled_model(model, coefficients.variables(model), is_complete=False)
        coordinates = Coordinates.of(sample.table, coefficients, compiled.program)
        sides, names = Sides.of(sample, coefficients), list(map(component_key, compiled.variables))
        return Descent(sides, self.distance, coordinates, coordinates.scaled_program(), self.dispatcher, names)

    def on_rows(self, descent: Descent, sample: Sample) -> Descent:
        return replace(descent, sides=Sides.of(sample, descent.coordinates.coefficients))


def squared_distances(distance: Distance, coefficients: FuzzyArray, sample: Sample) -> Floats:
    distances: Floats = distance.squared(predict(coefficients, sample.x, "weakest"), sample.y)
    return distances
