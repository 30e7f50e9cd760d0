"""The product of an unknown interval [a, b] with a known one is a linear function on pieces.

The product is linear in (a, b) between any two neighbours in this chain of rays:

    (1, 1)    (0, 1)    (-t, 1 - t) for rising t    (-1, 0)    (-1, -1)
        positive              across zero                 negative

A ray (-t, 1 - t) is needed for each t at which a row's product switches between a x_high and b x_low. Those
are the rows whose own input crosses zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.numbers.intervals import interval_product

Ray = tuple[float, float]
POSITIVE: tuple[Ray, Ray] = (1.0, 1.0), (0.0, 1.0)
NEGATIVE: tuple[Ray, Ray] = (-1.0, 0.0), (-1.0, -1.0)
ZERO: Ray = 0.0, 0.0  # stands between the two rays of a point, [a, a], so that a piece is always two rays


@dataclass(frozen=True)
class Rays:
    """These are the rays among which the core or the support of one term's coefficient may lie.

    Rays `base` and `base + 1` need no variable: their weights are what the others leave of [a, b].
    """

    term: int
    cut: str  # "core" or "support"
    rays: tuple[Ray, ...]
    base: int = 0

    @classmethod
    def whole(cls, term: int, cut: str, switches: Floats | None, sign: float) -> "Rays":
        """Return the chain with rays at these values of t, or a point's for None. Its base is on the side `sign`."""
        across = () if switches is None else tuple((-t, 1 - t) for t in switches.tolist())
        rays = (POSITIVE[0], ZERO, NEGATIVE[1]) if switches is None else (*POSITIVE, *across, *NEGATIVE)
        return cls(term, cut, rays, 0 if sign > 0 else len(rays) - 2)

    @property
    def likely_sign(self) -> int:
        """A whole chain is based on the side that least squares suggests."""
        return 1 if self.base == 0 else -1

    @property
    def others(self) -> list[int]:
        """These are the rays whose weights are variables."""
        return [k for k, ray in enumerate(self.rays) if ray != ZERO and k not in (self.base, self.base + 1)]

    @cached_property
    def inverse(self) -> Floats:
        """The weights of the two base rays are inverse @ [a, b]."""
        pair = np.array(self.rays[self.base : self.base + 2]).T
        return np.asarray(pair.T / 2 if ZERO in self.rays else np.linalg.inv(pair), dtype=float)

    def piece_of(self, low: float, high: float) -> int:
        """Return the first of the two neighbouring rays between which [low, high] lies."""
        if low >= 0:
            return 0
        if high <= 0:
            return len(self.rays) - 2
        t = -low / (high - low)
        return int(np.clip(sum(0 < -ray[0] <= t for ray in self.rays) + 1, 1, len(self.rays) - 2))

    def piece(self, first: int) -> "Rays":
        return replace(self, rays=self.rays[first : first + 2], base=0)


def switches(low: Floats, high: Floats) -> Floats:
    """Return the values of t at which the lower or the upper end of some row's product switches."""
    across = (low < 0) & (high > 0)
    shares = -low[across] / (high[across] - low[across])
    return np.unique(np.round(np.append(shares, 1 - shares), 12).clip(1e-12, 1 - 1e-12))


def slopes(rays: tuple[Ray, Ray], x: tuple[Floats, Floats]) -> Floats:
    """Return the derivatives of the product with x between two rays, indexed by its end, by a or b, and by row."""
    first, second = (interval_product(ray, x) for ray in rays)
    inverse = np.linalg.inv(np.array(rays).T)
    return np.array([[first[end] * k + second[end] * n for k, n in inverse.T] for end in (0, 1)])
