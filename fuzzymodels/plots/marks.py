"""The plots share these marks. They differ in shape or in dashes, so that none relies on its colour."""

from typing import Any

from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.plots.shown_rows import ShownRows

FIT, DATA, ACCENT = "#14538a", "#222222", "#a3202f"
PALE, MEDIUM, DEEP = "#e1edf7", "#b4d1ea", "#7fb0d9"  # fills, which also differ as greys
_LIGHTER = {FIT: "#6ba3d2", DATA: "#787878"}
_GAP, _MOST_LEGEND = 0.02, 0.5  # shares of the height of the axes
_CROWDED = 100  # rows, beyond which the marks are smaller


def axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plain(name: Any) -> str:
    """matplotlib would typeset what stands between dollar signs."""
    return str(name).replace("$", r"\$")


def legend(ax: Any, *entries: Any, **options: Any) -> None:
    ax.legend(*entries, **{"loc": "best", "fontsize": "small", "framealpha": 0.9} | options)


def legend_on_top(ax: Any, *entries: Any, **options: Any) -> None:
    """The y-axis grows by the legend's height, so that the legend hides no mark."""
    legend(ax, *entries, **{"loc": "upper left", "ncols": 2, "columnspacing": 1.0} | options)
    share = min(ax.get_legend().get_window_extent().height / ax.bbox.height + _GAP, _MOST_LEGEND)
    low, high = ax.get_ylim()
    ax.update_datalim([(0, low + (high - low) / (1 - share) - (high - low) * ax.margins()[1])], updatex=False)
    ax.autoscale_view(scalex=False)


def bars(ax: Any, x: Any, numbers: FuzzyArray, color: str, label: str) -> None:
    """Draw a thin bar for each support, a thick one for each core, and a dot at each centre.

    The bars are lighter than the dots and opaque, so that a crowd of them does not turn black.
    """
    size = 1.0 if len(x) <= _CROWDED else 0.55
    ax.plot(x, numbers.center, "o", color=color, markersize=4 * size, label=label, zorder=3)
    if numbers.left.any() or numbers.right.any():
        ax.vlines(x, *numbers.support, color=_LIGHTER[color], linewidth=0.9 * size, label=f"{label} support")
    if (numbers.core_low != numbers.core_high).any():
        core = numbers.core_low, numbers.core_high
        ax.vlines(x, *core, color=_LIGHTER[color], linewidth=2.6 * size, label=f"{label} core")


def special_rows(ax: Any, x: Any, y: Any, rows: ShownRows) -> None:
    """Draw a ring for each binding row, and a cross for each outlier. `x` and `y` have all rows."""
    style = {"markersize": 10, "markerfacecolor": "none", "color": ACCENT, "mew": 1.5, "zorder": 4}
    for chosen, marker, label in ((rows.binding, "o", "binding"), (rows.outliers, "x", "left out as outlier")):
        if len(chosen):
            ax.plot(x[chosen], y[chosen], marker, label=label, **style)
