"""These plots show the membership functions of any fuzzy numbers and of a model's coefficients."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fuzzymodels.common.pipelines import final_step
from fuzzymodels.core.capabilities import capability
from fuzzymodels.core.wrapper import unwrapped
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.plots.marks import DATA, FIT, MEDIUM, axes, legend, legend_on_top, plain
from fuzzymodels.plots.pipelines import term_names
from fuzzymodels.summary.content import NOT_IDENTIFIED

_LOOKS = [(dashes, marker) for marker in ("", "o", "s") for dashes in ("-", "--", ":", "-.")]
_CURVE_POINTS = 101  # on each curved side
_CORNERS = [0, _CURVE_POINTS - 1, _CURVE_POINTS, 2 * _CURVE_POINTS - 1]
_HEIGHT = 0.7  # of a membership function, as a share of its line


def plot_membership(numbers: Any, ax: Any = None) -> Any:
    """Draw the membership functions of a fuzzy number, an array, or a Series or dict of named ones."""
    ax = axes(ax)
    is_named = isinstance(numbers, Mapping | pd.Series)
    if isinstance(numbers, FuzzyNumber):
        numbers = [numbers]
    pairs = list(numbers.items() if is_named else enumerate(numbers))
    lines = []
    for number, (dashes, marker) in zip(as_fuzzy([value for _, value in pairs]), cycle(_LOOKS)):
        lines += ax.plot(*_outline(number), linestyle=dashes, marker=marker, markersize=4, linewidth=1.8)
        lines[-1].set_markevery(_CORNERS if number.has_scale else None)
        ax.fill(*lines[-1].get_data(), color=lines[-1].get_color(), alpha=0.12, linewidth=0)
    if (is_named or len(pairs) > 1) and len(pairs) <= len(_LOOKS):
        legend(ax, lines, [plain(name) for name, _ in pairs], handlelength=3)
    ax.set(xlabel="value", ylabel="membership", ylim=(0, 1.05))
    return ax


def plot_coefficients(estimator: Any, ax: Any = None) -> Any:
    """Draw each coefficient's membership function on a line of its own, or without any a dot for each estimate."""
    final = final_step(estimator)
    capability(final, "estimates", "plot_coefficients")
    check_is_fitted(final)
    capability(unwrapped(final)[0], "estimates", "plot_coefficients")
    ax = axes(ax)
    names = term_names(estimator)
    aliased = getattr(final, "aliased_", [])
    if hasattr(final, "coefficients_"):
        _draw_coefficients(ax, final.coefficients_, names, aliased)
    else:
        _draw_estimates(ax, final.estimates_, names, aliased)
    ax.axvline(0, color=DATA, linewidth=0.9, linestyle=":", label="zero")
    entries = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    legend_on_top(ax, entries.values(), entries.keys(), ncols=3)
    return ax


def _draw_coefficients(ax: Any, coefficients: pd.Series, names: Mapping[Any, str], aliased: list[Any]) -> None:
    for line, (term, number) in enumerate(coefficients.items()):
        look = {"facecolor": MEDIUM, "label": "membership"}
        if term in aliased:  # It is dashed as well as hollow, since a crisp coefficient has no inside.
            look = {"facecolor": "none", "linestyle": "--", "label": NOT_IDENTIFIED}
        corners, heights = number.vertices, -line + _HEIGHT * np.array([0, 1, 1, 0])
        count = 4 if number.area else 2  # A way back over the same line would fill the gaps of its dashes.
        ax.fill(corners[:count], heights[:count], closed=bool(number.area), edgecolor=FIT, linewidth=1.6, **look)
    labels = [plain(names.get(term, term)) for term in coefficients.index]
    ax.set_yticks(_HEIGHT / 2 - np.arange(len(coefficients)), labels)
    ax.use_sticky_edges = False
    ax.set_xlabel("coefficient")


def _draw_estimates(ax: Any, estimates: pd.Series, names: Mapping[Any, str], aliased: list[Any]) -> None:
    lines = -np.arange(len(estimates))
    is_aliased = np.array([term in aliased for term, _ in estimates.index])
    for chosen, inside, label in ((~is_aliased, FIT, "estimate"), (is_aliased, "white", NOT_IDENTIFIED)):
        if chosen.any():
            ax.plot(estimates.to_numpy()[chosen], lines[chosen], "o", color=FIT, markerfacecolor=inside, label=label)
    labels = [f"{part}[{names.get(term, term)}]" if term != "" else part for term, part in estimates.index]
    ax.set_yticks(lines, list(map(plain, labels)))
    ax.set_xlabel("estimate")


def _outline(number: FuzzyNumber) -> tuple[list[float], list[float]]:
    """Return the values and their memberships, up the lower side and down the upper."""
    levels = np.linspace(0, 1, _CURVE_POINTS if number.has_scale else 2).tolist()
    lows, highs = zip(*map(number.cut, levels), strict=True)
    return [*lows, *highs[::-1]], [*levels, *levels[::-1]]
