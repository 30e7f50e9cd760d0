"""This module searches the plausible patterns of signs, on samples of the rows where there are many."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.engine.coordinates import Coordinates
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.flips import flip_signs
from fuzzymodels.search.signs import Signs, starting_signs
from fuzzymodels.search.stages import own_stage
from fuzzymodels.search.tw.descent import FINE, ROUGH, Descent, Point
from fuzzymodels.search.tw.starts import Multistart
from fuzzymodels.solvers.compile import Compiled, component_key
from fuzzymodels.solvers.dispatch import Solvers

STARTS = "starts"
START_ROWS, COMPARISON_ROWS = 400, 10_000


class LocalMinimum(NamedTuple):
    """A point has a meaning only with its descent, which holds the signs, the rows and the coordinates."""

    descent: Descent
    point: Point


@dataclass
class SignSearch:
    """With many rows, the starts run on a small sample and are compared on a larger one."""

    constraints_for: Callable[[WeakestResponse], Compiled]  # those on the coefficients, which a descent keeps
    distance: Distance
    solvers: Solvers
    starts: int
    random: np.random.Generator
    bar: Any

    def best(self, sample: Sample, fixed: Signs) -> LocalMinimum:
        compared = self.subsample(sample, COMPARISON_ROWS + 100 * len(sample.terms))
        rows = START_ROWS + 20 * len(sample.terms)
        small = self.subsample(compared, rows) if len(compared) > 2 * rows else compared

        def attempt(signs: Floats, to_beat: float) -> tuple[float, LocalMinimum] | None:
            descent = self.descent(compared, signs)
            cores = descent.core_bound()
            if cores.loss >= to_beat:
                return None
            quick = descent if small is compared else descent.on_rows(small)
            with own_stage(self.solvers, STARTS, "QP") if quick.small_qps else nullcontext():
                found = Multistart(quick, descent, self.random, self.bar).run(cores.z, self.starts, to_beat)
            ends = (self.refined(descent, p) if compared is sample else descent.run(p, ROUGH) for p in found)
            end = min(ends, key=lambda p: p.loss)
            if end.loss < to_beat:
                self.solvers.limits.say(f"the best loss so far is {end.loss:.8g}")
            return end.loss, LocalMinimum(descent, end)

        descent, point = flip_signs(*starting_signs(sample, fixed), attempt)
        if compared is not sample:
            descent = descent.on_rows(sample)
            self.bar.set_description("refining on all rows")
            point = descent.run(descent.point(point.z), FINE)
        return LocalMinimum(descent, point)

    def refined(self, descent: Descent, point: Point) -> Point:
        return descent.run(point, FINE, through_ties=len(descent.sides) < 10 * START_ROWS)

    def subsample(self, sample: Sample, rows: int) -> Sample:
        if len(sample) <= rows:
            return sample
        return sample.take(np.sort(self.random.choice(len(sample), rows, replace=False)))

    def descent(self, sample: Sample, signs: Floats) -> Descent:
        response = WeakestResponse(sample, signs)
        compiled = self.constraints_for(response)
        coordinates = Coordinates.of(response, compiled.program, mix=True)
        names = list(map(component_key, compiled.variables))
        return Descent(response, self.distance, coordinates, coordinates.scaled_program(), self.solvers, names)
