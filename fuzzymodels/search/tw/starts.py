"""Where the T_W descents start, for one pattern of signs."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import LimitError, SolveError
from fuzzymodels.search.tw.descent import ROUGH, Descent, Point

# As multiples of the loss to beat: beyond these, no more starts and no more neighbours are tried.
_HOPELESS, _CLOSE = 1.25, 1.05
_DISTINCT, _PROMISING, _KEPT = 3e-5, 1.01, 4  # which ends are refined
_EXACT = 1e8  # times the loss of rounding: the data is fitted exactly


class Multistart:
    """Descents on the rows of `quick`, ranked on those of `judge`."""

    def __init__(self, quick: Descent, judge: Descent, random: np.random.Generator, bar: Any) -> None:
        self.quick, self.judge, self.random, self.bar = quick, judge, random, bar
        self.found: list[Point] = []
        self.tolerance = ROUGH if judge is quick else 30 * ROUGH  # a sample's finer detail is noise
        sides, terms = quick.sides, quick.sides.terms
        self.halves = sides.take(slice(len(sides) // 2)), sides.take(slice(len(sides) // 2, None))
        self.spreads = np.append(sides.columns.left, sides.columns.right)
        self.factors = np.concatenate([sides.plus[:terms], sides.minus[:terms]])
        lower, upper = (half.sum(axis=1) for half in np.split(self.factors, 2, axis=1))
        self.shapes_lower_sides = np.flatnonzero(np.tile(lower > upper, 2))
        self.scale = quick.basis.diagonal()[self.spreads]

    def run(self, cores: Floats, starts: int, to_beat: float) -> list[Point]:
        """The few best distinct ends. Gives up early on signs that clearly cannot beat `to_beat`."""
        try:
            self._explore(cores, starts, to_beat)
        except LimitError:
            if not self.found:
                raise
        distinct = self.found[:1]
        for point in self.found:
            if distinct[-1].loss * (1 + _DISTINCT) < point.loss < _PROMISING * self.found[0].loss:
                distinct.append(point)
        return distinct[: 1 if self.found[0].loss > _HOPELESS * to_beat else _KEPT]

    def _explore(self, cores: Floats, starts: int, to_beat: float) -> None:
        sides, found = self.quick.sides, self.found
        # The value at which each spread alone would best match the observed spreads.
        typical = self.factors @ (sides.weights * sides.y_spread) / np.maximum(self.factors**2 @ sides.weights, 1e-300)
        for start in range(starts):
            z = (found[0].z if found else cores).copy()
            z[self.spreads] = typical * self.random.uniform(0, 1.3, len(typical)) / self.scale
            self._try(z)
            if found[0].loss <= _EXACT * self.judge.zero or (start >= 2 and found[0].loss > _HOPELESS * to_beat):
                return
        for _ in range(3):
            before = found[0].loss
            for term in self.random.permutation(sides.terms)[: starts // 2]:
                for z in self._neighbours(term):
                    self._try(z)
            if found[0].loss > min(before * (1 - 3 * self.tolerance), _CLOSE * to_beat):
                break

    def _try(self, z: Floats) -> None:
        """Descend from z. The lower and upper sides are nearly separate problems, so if the end beats the
        best point on only one of them, also descend from the better half of each."""
        best, new = self.found[0].z if self.found else None, self._descend(z)
        if best is None:
            return
        new_losses = self._half_losses(new)
        gains = self._half_losses(best) - new_losses
        if gains.max() > self.tolerance * new_losses.sum() and gains.min() < 0:
            lower, upper = (new, best) if gains[0] > 0 else (best, new)
            mixed = self.quick.variables(upper)
            mixed[self.shapes_lower_sides] = self.quick.variables(lower)[self.shapes_lower_sides]
            z = new.copy()
            z[: len(mixed)] = np.linalg.solve(self.quick.basis, mixed - self.quick.coordinates.origin)
            self._descend(z)

    def _descend(self, z: Floats) -> Floats:
        try:
            point = self.quick.run(self.quick.enter(z), self.tolerance)
        except SolveError as error:
            if isinstance(error, LimitError) or not self.found:
                raise
            return self.found[0].z
        self.found.append(point if self.judge is self.quick else self.judge.point(point.z))
        self.found.sort(key=lambda p: p.loss)
        self.bar.update()
        return point.z

    def _half_losses(self, z: Floats) -> Floats:
        v, distance = self.quick.variables(z), self.quick.distance
        return np.array([half.loss(distance, v) for half in self.halves])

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
        z[self.spreads] *= self.random.uniform(0.85, 1.15, len(self.spreads))
        yield z

    def _other_values(self, spread: int) -> list[float]:
        """Zero, and the values that make the spread largest on some or most sides, unless it is there now."""
        sides, v, factors = self.quick.sides, self.quick.variables(self.found[0].z), self.factors[spread]
        if not factors.any():
            return []
        candidates = sides.candidates(v)
        candidates[spread % sides.terms] = 0.0
        joins = candidates.max(axis=0)[factors > 0] / factors[factors > 0]
        share = np.mean(joins < v[self.spreads[spread]])
        others = [1.001 * np.quantile(joins, target) for target in (0.25, 0.7) if abs(target - share) > 0.12]
        return [0.0] * int(share > 0) + others
