"""This plot sets predictions against observations."""

from typing import Any

from fuzzymodels.common.pipelines import final_step
from fuzzymodels.data.inputs import as_table, checked_output, output_name
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.plots.marks import DATA, FIT, axes, bars, legend_on_top, plain, special_rows
from fuzzymodels.plots.shown_rows import ShownRows


def plot_observed(estimator: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Draw each prediction, as a bar, against its observation. A bar that crosses the diagonal covers it.

    On the training data, binding rows are ringed and outliers are crossed.
    """
    predicted = as_fuzzy(estimator.predict(X))
    observed = checked_output(y, as_table(X))
    ax = axes(ax)
    rows = ShownRows.of(estimator, X, y, observed, predicted)
    bars(ax, observed.center[rows.drawn], predicted[rows.drawn], FIT, "predicted")
    if observed.area.any():
        heights, ends = predicted.center[rows.drawn], observed[rows.drawn].support
        ax.hlines(heights, *ends, color="grey", linewidth=0.8, linestyle=":", zorder=1, label="observed support")
    special_rows(ax, observed.center, predicted.center, rows)
    corner = (observed.center[0], observed.center[0])
    ax.axline(corner, slope=1, color=DATA, linewidth=1, linestyle="--", zorder=3, label="predicted = observed")
    name = plain(getattr(final_step(estimator), "output_name_", output_name(y)))
    ax.set(xlabel=f"observed {name}", ylabel=f"predicted {name}")
    legend_on_top(ax)
    return ax
