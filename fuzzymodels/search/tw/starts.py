"""This module chooses where the T_W descents start, for one pattern of signs."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import LimitError, SolveError
from fuzzymodels.search.tw.descent import ROUGH, Descent, Point

# Beyond these multiples of the loss to beat, no more starts and no more neighbours are tried.
_HOPELESS, _CLOSE = 1.25, 1.05
_DISTINCT, _PROMISING, _KEPT = 3e-5, 1.01, 4  # which ends are refined
_EXACT = 1e8  # times the loss of rounding: the data is fitted exactly
_BATCH_CELLS, _BATCH_POINTS = 200_000, 32  # points x candidates x sides; more would leave the CPU's cache
_TRIAL_STARTS = 3  # after which signs may be called hopeless
_NEIGHBOUR_ROUNDS, _WORTH_A_ROUND = 3, 3  # the latter is a gain, in tolerances
_SAMPLE_TOLERANCE = 30 * ROUGH  # a sample's finer detail is noise
_WIDEST_START, _SHAKE = 1.3, 0.15  # a spread's range, as shares of its typical and of its best value
_WINS, _SAME_WINS = (0.25, 0.7), 0.12  # shares of the sides on which a spread is largest
_JUST_ABOVE = 1.001


class Multistart:
    """The descents run on the rows of `quick`, and are ranked on those of `judge`."""

    def __init__(self, quick: Descent, judge: Descent, random: np.random.Generator, bar: Any) -> None:
        self.quick, self.judge, self.random, self.bar = quick, judge, random, bar
        self.found: list[Point] = []
        self.tolerance = ROUGH if judge is quick else _SAMPLE_TOLERANCE
        sides, terms = quick.sides, quick.sides.terms
        self.halves = sides.take(slice(len(sides) // 2)), sides.take(slice(len(sides) // 2, None))
        self.spreads = np.append(sides.columns.left, sides.columns.right)
        self.factors = np.concatenate([sides.plus[:terms], sides.minus[:terms]])
        lower, upper = (half.sum(axis=1) for half in np.split(self.factors, 2, axis=1))
        self.shapes_lower_sides = np.flatnonzero(np.tile(lower > upper, 2))
        self.scale = quick.basis.diagonal()[self.spreads]
        self.batch = int(np.clip(_BATCH_CELLS // sides.plus.size, 1, _BATCH_POINTS))

    def run(self, cores: Floats, starts: int, to_beat: float) -> list[Point]:
        """Return the few best distinct ends. Give up early on signs that clearly cannot beat `to_beat`."""
        try:
            self._explore(cores, starts, to_beat)
        except LimitError:
            if not self.found:
                raise
        distinct = self.found[:1]
        for point in self.found:
            if distinct[-1].loss * (1 + _DISTINCT) < point.loss < _PROMISING * self.found[0].loss:
                distinct.append(point)
        is_hopeless = self.found[0].loss > _HOPELESS * to_beat
        return distinct[:1] if is_hopeless else distinct[:_KEPT]

    def _explore(self, cores: Floats, starts: int, to_beat: float) -> None:
        random_starts = islice(self._random_starts(cores), starts)
        count = self.batch if to_beat == np.inf else _TRIAL_STARTS
        while batch := list(islice(random_starts, count)):
            self._try(batch)
            if self.found[0].loss <= _EXACT * self.judge.zero or self.found[0].loss > _HOPELESS * to_beat:
                return
            count = self.batch
        for _ in range(_NEIGHBOUR_ROUNDS):
            before = self.found[0].loss
            terms = self.random.permutation(self.quick.sides.terms)[: starts // 2]
            neighbours = (z for term in terms for z in self._neighbours(term))
            while batch := list(islice(neighbours, self.batch)):
                self._try(batch)
            if self.found[0].loss > min(before * (1 - _WORTH_A_ROUND * self.tolerance), _CLOSE * to_beat):
                break

    def _random_starts(self, cores: Floats) -> Iterator[Floats]:
        sides = self.quick.sides
        squares = self.factors**2 @ sides.weights
        # At this value, each spread alone would best match the observed spreads.
        typical = self.factors @ (sides.weights * sides.y_spread) / np.where(squares > 0, squares, 1.0)
        while True:
            z = (self.found[0].z if self.found else cores).copy()
            z[self.spreads] = typical * self.random.uniform(0, _WIDEST_START, len(typical)) / self.scale
            yield z

    def _try(self, starts: list[Floats]) -> None:
        """Descend from the starts, and then from the best lower sides joined to the best upper sides.

        The lower and the upper sides are nearly separate problems.
        """
        ends = np.array([point.z for point in self.found[:1] + self._descend(starts)])
        v = self.quick.variables(ends)
        losses = np.array([half.losses(self.quick.distance, v) for half in self.halves])
        if losses.min(axis=1).sum() < losses.sum(axis=0).min() * (1 - self.tolerance):
            lower, upper = losses.argmin(axis=1)
            mixed, z = v[upper].copy(), ends[upper].copy()
            mixed[self.shapes_lower_sides] = v[lower, self.shapes_lower_sides]
            z[: len(mixed)] = np.linalg.solve(self.quick.basis, mixed - self.quick.coordinates.origin)
            self._descend([z])

    def _descend(self, starts: list[Floats]) -> list[Point]:
        limits = self.quick.solvers.limits
        if limits.is_up:
            raise limits.error()
        try:
            ends = self.quick.run_from(np.array(starts), self.tolerance)
        except SolveError as error:
            if isinstance(error, LimitError) or not self.found:
                raise
            return []
        self.found += ends if self.judge is self.quick else [self.judge.point(point.z) for point in ends]
        self.found.sort(key=lambda p: p.loss)
        self.bar.update(len(starts))
        return ends

    def _neighbours(self, term: int) -> Iterator[Floats]:
        """Rival optima differ in which spreads take part, or in which sides each one wins."""
        pair = term, self.quick.sides.terms + term
        for values in zip_longest(*map(self._other_values, pair)):
            z = self.found[0].z.copy()
            for spread, value in zip(pair, values, strict=True):
                if value is not None:
                    z[self.spreads[spread]] = value / self.scale[spread]
            yield z
        z = self.found[0].z.copy()
        z[self.spreads] *= self.random.uniform(1 - _SHAKE, 1 + _SHAKE, len(self.spreads))
        yield z

    def _other_values(self, spread: int) -> list[float]:
        """Return zero and the values that make the spread largest on some or most sides, unless it is there now."""
        sides, factors = self.quick.sides, self.factors[spread]
        v = self.quick.variables(self.found[0].z)
        if not factors.any():
            return []
        candidates = sides.candidates(v)
        candidates[spread % sides.terms] = 0.0
        joins = candidates.max(axis=0)[factors > 0] / factors[factors > 0]
        share = np.mean(joins < v[self.spreads[spread]])
        joins.sort()
        others = [_JUST_ABOVE * joins[int(wins * len(joins))] for wins in _WINS if abs(wins - share) > _SAME_WINS]
        return [0.0, *others] if share > 0 else others
