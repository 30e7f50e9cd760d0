"""Refits give intervals for the estimates and for their linear combinations."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array
from scipy.special import ndtri, stdtrit

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.common.tables import ResultTable
from fuzzymodels.matrices.storage import without_noise

Key = tuple[Hashable, str]
_CANCELS = 1e-6  # a combination's change along an alias, as a share of its terms' changes


@dataclass(frozen=True)
class Draw:
    """This holds one fit's estimates. The columns of `aliases` are the directions that its rows leave open."""

    values: Floats
    aliases: Any

    @classmethod
    def of(cls, estimates: Mapping[Key, float], aliases: list[dict[Key, float]]) -> "Draw":
        position = {key: row for row, key in enumerate(estimates)}
        entries = [(w, position[key], column) for column, alias in enumerate(aliases) for key, w in alias.items()]
        directions = None
        if entries:
            weights, rows, columns = zip(*entries, strict=True)
            directions = csr_array((weights, (rows, columns)), shape=(len(position), len(aliases)))
        return cls(np.array(list(estimates.values())), directions)

    def combined(self, weights: Any) -> Floats:
        """Return each combination's value, or NaN for one that these rows do not identify."""
        values: Floats = weights @ self.values
        if self.aliases is not None:
            moves = abs(weights @ self.aliases) - _CANCELS * (abs(weights) @ abs(self.aliases))
            values[(moves > 0).sum(axis=1) > 0] = np.nan
        return values


@dataclass(frozen=True)
class Resamples:
    """`draws` are fits to n of the n rows, and `subsamples` to m. `bounds` has each estimate's least and most."""

    full: Draw
    bounds: Floats
    draws: list[Draw]
    subsamples: list[Draw]
    n: int
    m: int
    level: float

    def intervals(self, weights: Any) -> dict[str, Any]:
        """Return each combination's expanded percentile interval, widened to that of subsampling if there is one."""
        identified = self.full.combined(weights)
        draws = np.where(np.isnan(identified), np.nan, _combined(self.draws, weights))
        least, most = self._ends(weights)
        expansion = _expansion(self.n, self.level)
        low, middle, high = _quantiles(draws, [(1 - self.level) / 2, 0.5, (1 + self.level) / 2])
        low, high = middle + expansion * (np.array([low, high]) - middle)
        if self.subsamples:
            reach = self.m / (self.n - self.m) * self._error(_combined(self.subsamples, weights), identified)
            # A subsample's spread can fall no further than to 0, which hides how far a small one may be off.
            is_bounded = np.isfinite(least) | np.isfinite(most)
            reach = np.where(is_bounded, np.fmax(reach, expansion * self._error(draws, identified)), reach)
            low, high = np.fmin(low, identified - reach), np.fmax(high, identified + reach)
        return {
            "estimate": weights @ self.full.values,
            "low": np.clip(low, least, most),
            "high": np.clip(high, least, most),
            "std": pd.DataFrame(draws).std().to_numpy(),
            "resamples": np.isfinite(draws).sum(axis=0),
            "identified": np.isfinite(identified).astype(int),  # a flag would make each row one of objects
        }

    def _ends(self, weights: Any) -> Any:
        """Return the least and the most that each combination can be."""
        # A stored 0 times an infinite bound would be NaN.
        plus, minus = (without_noise(part, 0.0) for part in (weights.maximum(0), weights.minimum(0)))
        return (plus @ self.bounds + minus @ self.bounds[:, ::-1]).T

    def _error(self, draws: Floats, estimates: Floats) -> Any:
        return _quantiles(np.abs(draws - estimates), [self.level])[0]


def _expansion(n: int, level: float) -> float:
    """Percentiles are as short as a normal interval whose variance has the divisor n. This makes it Student's."""
    if n < 2:
        return 1.0
    tail = (1 + level) / 2
    return float(np.sqrt(n / (n - 1)) * stdtrit(n - 1, tail) / ndtri(tail))


def _combined(draws: list[Draw], weights: Any) -> Floats:
    return np.array([draw.combined(weights) for draw in draws])


def _quantiles(draws: Floats, levels: list[float]) -> Floats:
    """Return the quantiles at rank p (B + 1) of B draws, which few draws do not bias inwards."""
    quantiles = np.full((len(levels), draws.shape[1]), np.nan)
    has_enough: Bools = np.isfinite(draws).sum(axis=0) >= 2
    if has_enough.any():
        quantiles[:, has_enough] = np.nanquantile(draws[:, has_enough], levels, axis=0, method="weibull")
    return quantiles


class Intervals(ResultTable):
    """`bootstrap` returns this table by term and part, which keeps its draws."""

    _metadata: ClassVar[list[str]] = ["_resamples", "_keys"]

    @classmethod
    def of(cls, keys: list[Key], resamples: Resamples, failed: int) -> "Intervals":
        columns = resamples.intervals(eye_array(len(keys), format="csr"))
        table = cls(columns, index=pd.MultiIndex.from_tuples(keys, names=["term", "part"]))
        table.insert(table.columns.get_loc("resamples") + 1, "failed", failed)
        table._keys = keys
        table._resamples = resamples
        table.attrs["level"] = resamples.level
        return table

    @property
    def draws(self) -> pd.DataFrame:
        """The draws have a row for each resample, and a column for each term and part. NaN means not identified."""
        values = _combined(self._resamples.draws, eye_array(len(self._keys), format="csr"))
        return pd.DataFrame(values, columns=pd.MultiIndex.from_tuples(self._keys, names=["term", "part"]))

    def contrast(self, weights: Mapping[Hashable, float]) -> ResultTable:
        """Return intervals for a weighted sum of terms, in each part: {"site=north": 1, "site=south": -1}."""
        if not (isinstance(weights, Mapping) and weights):
            raise InputError("A contrast is a dict of weights by term, such as {'site=north': 1, 'site=south': -1}.")
        terms = list(dict.fromkeys(term for term, _ in self._keys))
        for term, weight in weights.items():
            if term not in terms:
                raise unknown("term", term, terms)
            check_number(f"The weight of {term!r}", weight, -np.finfo(float).max)
        parts = list(dict.fromkeys(part for _, part in self._keys))
        parts = [part for part in parts if all((term, part) in self._keys for term in weights)]
        if not parts:
            raise InputError(f"The terms {list(weights)} have no part in common.")
        rows = [[weights.get(term, 0.0) if own == part else 0.0 for term, own in self._keys] for part in parts]
        return ResultTable(self._resamples.intervals(csr_array(np.array(rows, float))), pd.Index(parts, name="part"))
