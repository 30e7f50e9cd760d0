"""This plot shows a series, its fit and its forecasts against time."""

from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.forecasting.series import checked_series
from fuzzymodels.forecasting.timeline import is_same_kind, shown
from fuzzymodels.numbers.construct import as_fuzzy
from fuzzymodels.plots.marks import ACCENT, DATA, FIT, axes, bars, legend_on_top, plain

_SUPPORT_ALPHA, _CORE_ALPHA = 0.16, 0.26
_MOST_BARS = 150  # observations; more of them would merge, so lines join their ends instead
_MOST_MARKED = 40  # predictions, beyond which their centres get no marks


def plot_series(
    predictions: Any, y: Any = None, ax: Any = None, *, X: Any = None, step: int = 1, last: int | None = None
) -> Any:
    """Draw the observations y and the predictions against time, and return the axes.

    predictions   a fitted Forecaster, for its fit to y and its forecasts from y's end; a Series of forecasts;
                  or a backtest's `predictions`
    X             a Forecaster's other inputs, for y's periods and for those that it forecasts
    step          how many periods ahead the fit or the backtest's predictions were made
    last          how many of the latest observations to show; by default all
    """
    observed = None if y is None else checked_series(y)
    bands = _bands(predictions, observed, X, step)
    if observed is not None and last is not None:
        check_number("last", last, 1, whole=True)
        observed = observed.iloc[-last:]
        bands = [(band[band.index >= observed.index[0]], label, color) for band, label, color in bands]
    ax = axes(ax)
    for band, label, color in bands:
        _draw_band(ax, band, label, color)
    if observed is not None:
        _draw_observed(ax, observed)
    named = bands[0][0] if observed is None else observed
    _label_time(ax, named.index)
    ax.set_ylabel(plain(named.name))
    legend_on_top(ax)
    ax.get_legend().set_in_layout(False)  # a legend that is wider than a small panel would squeeze it
    return ax


def _bands(predictions: Any, observed: pd.Series | None, X: Any, step: int) -> list[tuple[pd.Series, str, str]]:
    """Return each series of predictions to draw, with its label and its colour."""
    if isinstance(predictions, pd.DataFrame):
        raise InputError("plot_series draws one series. Pass a backtest's predictions, or one column of them.")
    is_backtest = isinstance(predictions, pd.Series) and list(predictions.index.names) == ["origin", "step"]
    if not (is_backtest or hasattr(predictions, "fitted_values")):
        forecasts = checked_series(predictions)
        if observed is not None and not is_same_kind(forecasts.index, observed.index):
            raise InputError("The predictions and y are labelled in different ways, so they share no time axis.")
        return [(forecasts, "forecast", ACCENT)]
    if observed is None:
        raise InputError("A forecaster's fit and a backtest are drawn along the series, so plot_series needs y.")
    if is_backtest:
        return [(_at_targets(predictions, observed.index, step), f"{step}-step forecast", ACCENT)]
    fit = predictions.fitted_values(observed, X, step)
    return [(fit, "fit", FIT), (predictions.forecast(X, y=observed), "forecast", ACCENT)]


def _at_targets(predictions: pd.Series, labels: pd.Index, step: int) -> pd.Series:
    """Return one step of a backtest under the labels of the periods that it forecasts."""
    predictions = predictions.dropna()
    if step not in predictions.index.unique("step"):
        raise unknown("step", step, predictions.index.unique("step"))
    chosen = predictions.xs(step, level="step")
    origins = labels.get_indexer(chosen.index)
    is_outside = (origins < 0) | (origins + step >= len(labels))
    if is_outside.any():
        raise InputError(f"y lacks the origin {shown(chosen.index[is_outside][0])} or its target. Pass the whole y.")
    return pd.Series(as_fuzzy(chosen), index=labels[origins + step], name=predictions.name)


def _times(labels: pd.Index) -> Any:
    """Return the labels as matplotlib takes them. Dates keep their local time."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    return np.asarray(labels.tz_localize(None) if isinstance(labels, pd.DatetimeIndex) else labels)


def _draw_band(ax: Any, band: pd.Series, label: str, color: str) -> None:
    """Draw the supports, the cores and the centres. A fit's line is solid, and a forecast's is dashed."""
    times, numbers = _times(band.index), band.array
    line = {"linestyle": "-" if color == FIT else "--", "linewidth": 1.2}
    if color != FIT and len(band) <= _MOST_MARKED:
        line |= {"marker": "D", "markersize": 3.5}
    ax.plot(times, numbers.center, color=color, label=label, zorder=4, **line)
    has_core = (numbers.core_low < numbers.core_high).any()
    parts = [("support", numbers.support, _SUPPORT_ALPHA)] if numbers.spread.any() else []
    if has_core:
        parts.append(("core", numbers.core, _CORE_ALPHA))
    for name, ends, alpha in parts:
        style = {"color": color, "alpha": alpha, "label": f"{label} {name}"}
        if len(band) == 1:  # one period has no area to fill
            ax.vlines(times, *ends, linewidth=8, **style)
        else:
            ax.fill_between(times, *ends, linewidth=0, **style)


def _draw_observed(ax: Any, observed: pd.Series) -> None:
    times, numbers = _times(observed.index), observed.array
    if len(observed) <= _MOST_BARS:
        bars(ax, times, numbers, DATA, "observed")
    elif numbers.area.any():
        low, high = numbers.support
        ax.plot(times, low, color=DATA, linewidth=0.6, zorder=5, label="observed support")
        ax.plot(times, high, color=DATA, linewidth=0.6, zorder=5)
    else:
        ax.plot(times, numbers.center, ".", color=DATA, markersize=2.5, zorder=5, label="observed")


def _label_time(ax: Any, labels: pd.Index) -> None:
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        formatter = ConciseDateFormatter(ax.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(formatter)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel("" if labels.name is None else plain(labels.name))
