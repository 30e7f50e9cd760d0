"""These plots show the prediction along one input."""

import textwrap
from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.data.inputs import as_table, checked_output, output_name
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.plots.links import moved
from fuzzymodels.plots.marks import DATA, DEEP, FIT, MEDIUM, PALE, axes, bars, legend_on_top, plain, special_rows
from fuzzymodels.plots.profiles import Profile
from fuzzymodels.plots.shown_rows import ShownRows

_BOX, _SCATTER = 0.6, 0.44  # widths of a level's box and of its rows, as shares of the step between levels
_OVER_BARS = 2.5  # in matplotlib's order of drawing
_MOST_NAMED = 6  # held inputs under the axis
_CAPTION = 55  # characters a line


def plot_band(estimator: Any, X: Any, y: Any, ax: Any = None, *, h: float | None = None) -> Any:
    """Draw the support, the h-cut, the core and the observations, for a model or a formula of one crisp input.

    On the training data, binding rows are ringed and outliers are crossed.
    """
    profile = Profile(estimator, X)
    name, *others = profile.names
    if others or name in profile.categories or profile.is_fuzzy(name):
        raise InputError("plot_band needs a model of one crisp input; use plot_effect or plot_observed for the others.")
    return plot_effect(estimator, X, y, name, ax, h=h)


def plot_effect(
    estimator: Any,
    X: Any,
    y: Any,
    name: Hashable,
    ax: Any = None,
    *,
    at: Mapping[Hashable, Any] | None = None,
    h: float | None = None,
) -> Any:
    """Draw the prediction along the column `name`, with the other inputs at their medians or commonest levels.

    at   {column: value} holds those inputs at other values
    y    None leaves out the observations. Otherwise each is moved by what holding the other inputs does to the
         centre of its prediction, so that it keeps its residual. Under a link, that is done on the link's scale.
    """
    final = final_step(estimator)
    predicted = as_fuzzy(estimator.predict(X))
    h = getattr(final, "h_", 0.5) if h is None else h
    if h != 1:
        check_number("h", h, 0, 1)
    profile = Profile(estimator, X)
    held = _held(profile, profile.known(name), {} if at is None else at)
    is_category = name in profile.categories
    grid = profile.grid(name)
    defined, band = profile.predict(name, profile.values_at(name, grid), held)
    observed = None if y is None else checked_output(y, as_table(X))
    ax = axes(ax)
    _draw_band(ax, grid[defined], band, h, as_boxes=is_category)
    if observed is not None:
        _draw_rows(ax, profile, name, held, observed, predicted, ShownRows.of(estimator, X, y, observed, predicted))
    if is_category:
        ax.set_xticks(grid, [plain(level) for level in profile.levels(name)])
    ax.set(xlabel=plain(_caption(name, held)), ylabel=plain(getattr(final, "output_name_", output_name(y))))
    ax.use_sticky_edges = False
    legend_on_top(ax)
    return ax


def _held(profile: Profile, name: Hashable, at: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    if not isinstance(at, Mapping):
        raise InputError(f"at must map columns to values, as in {{'site': 'north'}}, not {at!r}.")
    for other, value in at.items():
        if profile.known(other) == name:
            raise InputError(f"{name!r} varies along the axis, so `at` cannot hold it.")
        if other not in profile.categories and not isinstance(value, Real | FuzzyNumber):
            raise InputError(f"`at` needs a number for {other!r}, not {value!r}.")
    return {other: at[other] if other in at else profile.typical(other) for other in profile.names if other != name}


def _caption(name: Hashable, held: dict[Hashable, Any]) -> str:
    values = [
        f"{other} = {value:.4g}" if isinstance(value, float | FuzzyNumber) else f"{other} = {value}"
        for other, value in held.items()
    ]
    if len(values) > _MOST_NAMED:
        values[_MOST_NAMED:] = [f"and {len(values) - _MOST_NAMED} more"]
    unbroken = ", ".join(value.replace(" ", "\N{NO-BREAK SPACE}") for value in values)
    lines = textwrap.wrap(f"at {unbroken}", _CAPTION, break_long_words=False, break_on_hyphens=False) if held else []
    return "\n".join([str(name), *lines]).replace("\N{NO-BREAK SPACE}", " ")


def _draw_band(ax: Any, x: Floats, band: FuzzyArray, h: float, *, as_boxes: bool) -> None:
    has_slopes = band.left.any() or band.right.any()
    layers = [(band.support, PALE, ":", "support")] if has_slopes else []
    if has_slopes and 0 < h < 1:
        layers.append((band.cut(h), MEDIUM, "--", f"cut at h = {h:.3g}"))
    if (band.core_low != band.core_high).any():
        layers.append(((band.core_low, band.core_high), DEEP, "-", "core"))
    for (low, high), fill, dashes, label in layers:
        look = {"facecolor": fill, "edgecolor": FIT, "linestyle": dashes, "linewidth": 0.9, "label": label}
        if as_boxes:
            ax.bar(x, high - low, _BOX, low, **look)
        else:
            ax.fill_between(x, low, high, **look)
    if as_boxes:
        ax.hlines(band.center, x - _BOX / 2, x + _BOX / 2, color=FIT, linewidth=2, label="centre")
    else:
        ax.plot(x, band.center, color=FIT, linewidth=2, zorder=_OVER_BARS, label="centre")
        for ends, _, dashes, _ in layers:  # The edges are drawn again, since the bars of many rows would hide them.
            ax.fill_between(x, *ends, facecolor="none", edgecolor=FIT, linestyle=dashes, lw=0.9, zorder=_OVER_BARS)


def _draw_rows(
    ax: Any,
    profile: Profile,
    name: Hashable,
    held: dict[Hashable, Any],
    observed: FuzzyArray,
    predicted: FuzzyArray,
    rows: ShownRows,
) -> None:
    x = profile.positions(name).copy()
    held_centers = predicted.center
    if held:
        defined, at_held = profile.predict(name, profile.frame[name].array[rows.drawn], held)
        drawn = rows.drawn[defined]
        held_centers[drawn] = at_held.center
        # A binding row touches the band at its own inputs, which is not the band that is drawn.
        rows = replace(rows, drawn=drawn, binding=drawn[:0], outliers=np.intersect1d(rows.outliers, drawn))
    if name in profile.categories:  # The rows of a level stand side by side, so that they do not hide each other.
        for members in [rows.drawn[x[rows.drawn] == level] for level in profile.grid(name)]:
            x[members] += np.linspace(-_SCATTER / 2, _SCATTER / 2, len(members) + 2)[1:-1]
    shown = moved(profile.estimator, observed, predicted.center, held_centers) if held else observed
    bars(ax, x[rows.drawn], shown[rows.drawn], DATA, "adjusted observation" if held else "observed")
    special_rows(ax, x, shown.center, rows)
