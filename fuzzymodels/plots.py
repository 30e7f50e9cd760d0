"""Plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.analysis.sweep import sweep_h
from fuzzymodels.data.inputs import as_table, checked_output
from fuzzymodels.errors import InputError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.numbers.scalar import FuzzyNumber

FIT, DATA, ACCENT = "#1f6fb2", "#333333", "#d1495b"
MOST_ROWS = 2000  # more marks only hide each other; binding rows are kept first


def plot_membership(numbers: Any, ax: Any = None) -> Any:
    """The membership functions of a fuzzy number, an array, or a Series or dict of named ones."""
    ax = _axes(ax)
    is_named = isinstance(numbers, Mapping | pd.Series)
    pairs = list(numbers.items() if is_named else enumerate([numbers] if isinstance(numbers, FuzzyNumber) else numbers))
    lines = []
    for number in as_fuzzy([value for _, value in pairs]):
        low, high = number.support
        lines += ax.plot([low, number.core_low, number.core_high, high], [0, 1, 1, 0])
        ax.fill(*lines[-1].get_data(), color=lines[-1].get_color(), alpha=0.12)
    if is_named and len(pairs) <= 12:
        ax.legend(lines, [_text(name) for name, _ in pairs])
    ax.set(xlabel="value", ylabel="membership", ylim=(0, 1.05))
    return ax


def plot_band(estimator: Any, X: Any, y: Any, ax: Any = None, *, h: float | None = None) -> Any:
    """For a model of one crisp input: the support, the h-cut, the core and the observations.

    On the training data, the binding observations are ringed.
    """
    ax, table = _axes(ax), as_table(X)
    inputs, observed = estimator.features_.read(table), checked_output(y, table)
    if inputs.centers.shape[1] != 1 or inputs.fuzzy:
        raise InputError("plot_band needs a model of one crisp input; use plot_observed for the others.")
    x, h = inputs.centers[:, 0], getattr(estimator, "h_", 0.5) if h is None else h
    # The band bends at 0, and under T_W wherever another term's spread takes over.
    grid = np.union1d(np.linspace(x.min(), x.max(), 400), np.clip(0.0, x.min(), x.max()))
    band = estimator.predict(grid[:, None])
    ax.fill_between(grid, *band.support, color=FIT, alpha=0.15, linewidth=0, label="support")
    if h > 0:
        ax.fill_between(grid, *band.cut(h), color=FIT, alpha=0.25, linewidth=0, label=f"cut at h = {h:.3g}")
    ax.fill_between(grid, band.core_low, band.core_high, color=FIT, alpha=0.5, linewidth=0)
    ax.plot(grid, band.center, color=FIT, label="centre")
    rows, binding = _shown_rows(estimator, observed, estimator.predict(table))
    _bars(ax, x[rows], observed[rows], DATA, "observed")
    _ring(ax, x[binding], observed.center[binding])
    ax.set(xlabel=_text(estimator.features_.names[0]), ylabel=_text(estimator.output_name_))
    ax.legend(loc="best")
    return ax


def plot_observed(estimator: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Each prediction, as a bar, against its observation. A bar that crosses the diagonal covers it."""
    ax, predicted, observed = _axes(ax), as_fuzzy(estimator.predict(X)), checked_output(y, as_table(X))
    rows, binding = _shown_rows(estimator, observed, predicted)
    if observed.area.any():
        ax.hlines(
            predicted.center[rows], *observed[rows].support, color=DATA, alpha=0.25, lw=1, label="observed support"
        )
    _bars(ax, observed.center[rows], predicted[rows], FIT, "predicted")
    _ring(ax, observed.center[binding], predicted.center[binding])
    ax.axline((observed.center[0], observed.center[0]), slope=1, color=DATA, linewidth=1, linestyle="--")
    name = _text(getattr(estimator, "output_name_", "y"))
    ax.set(xlabel=f"observed {name}", ylabel=f"predicted {name}")
    ax.legend(loc="upper left")
    return ax


def plot_coefficients(estimator: Any, ax: Any = None) -> Any:
    """Each coefficient's membership function on a line of its own."""
    ax = _axes(ax)
    if not hasattr(estimator, "coefficients_"):
        return _plot_estimates(estimator.estimates_, ax)
    coefficients = estimator.coefficients_
    for line, number in enumerate(coefficients.array):
        low, high = number.support
        heights = -line + np.array([0, 0.7, 0.7, 0])
        ax.fill([low, number.core_low, number.core_high, high], heights, facecolor=(FIT, 0.3), edgecolor=FIT, lw=1.5)
    ax.axvline(0, color=DATA, linewidth=0.8, linestyle=":")
    ax.set_yticks(0.3 - np.arange(len(coefficients)), [_text(term) for term in coefficients.index])
    ax.set_xlabel("coefficient")
    return ax


def _plot_estimates(estimates: pd.Series, ax: Any) -> Any:
    """For a response without fuzzy coefficients: a dot for each of its numbers."""
    lines = -np.arange(len(estimates))
    ax.plot(estimates.to_numpy(), lines, "o", color=FIT)
    ax.axvline(0, color=DATA, linewidth=0.8, linestyle=":")
    ax.set_yticks(lines, [_text(f"{part}[{term}]" if term != "" else part) for term, part in estimates.index])
    ax.set_xlabel("estimate")
    return ax


def plot_credibility(estimator: Any, X: Any, y: Any, ax: Any = None, *, sample_weight: Any = None) -> Any:
    """Total credibility against h, with a fitted estimator's own h marked."""
    ax, own = _axes(ax), [estimator.h_] if hasattr(estimator, "h_") else []
    curve = sweep_h(estimator, X, y, np.union1d(np.arange(25) / 25, own), sample_weight=sample_weight)["credibility"]
    ax.plot(curve.index, curve, color=FIT)
    for h in own:
        ax.plot(h, curve[h], "o", color=ACCENT, label=f"h = {h:.4g}")
        ax.legend(loc="lower left")
    ax.set(xlabel="h", ylabel="credibility", xlim=(-0.02, 1))
    return ax


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _text(name: Any) -> str:
    """matplotlib would typeset what stands between dollar signs."""
    return str(name).replace("$", r"\$")


def _shown_rows(estimator: Any, observed: FuzzyArray, predicted: FuzzyArray) -> tuple[Any, Any]:
    """The rows to draw, and those of them that bind. Other data than the training rows has none."""
    binding = np.array(list(getattr(estimator, "binding_labels_", ()))[:MOST_ROWS], dtype=np.intp)
    binding = binding[binding < len(observed)]
    if len(binding):
        h = getattr(estimator, "h_", 0.0)
        gaps = np.abs(np.array(observed[binding].cut(h))[:, None] - np.array(predicted[binding].cut(h)))
        binding = binding[gaps.min(axis=(0, 1)) <= 1e-6 * predicted.area.mean()]
    spaced = np.linspace(0, len(observed) - 1, min(len(observed), MOST_ROWS)).astype(np.intp)
    return np.union1d(spaced, binding), binding


def _bars(ax: Any, x: Any, numbers: FuzzyArray, color: str, label: str) -> None:
    """A thin bar for each support, a thick one for each core, and a dot at each centre."""
    fade = 1.0 if len(x) <= 100 else 0.4
    ax.vlines(x, *numbers.support, color=color, alpha=0.45 * fade, linewidth=1)
    ax.vlines(x, numbers.core_low, numbers.core_high, color=color, alpha=0.6 * fade, linewidth=3 * fade)
    ax.plot(x, numbers.center, "o", color=color, markersize=4 * fade**0.7, label=label)


def _ring(ax: Any, x: Any, y: Any) -> None:
    if len(x):
        ax.plot(x, y, "o", markersize=10, markerfacecolor="none", markeredgecolor=ACCENT, mew=1.5, label="binding")
