"""The command `forecast` prints a series' next values, or a backtest of them."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import pandas as pd

import fuzzymodels as fm
from fuzzymodels.cli.arguments import TABLE_FORMATS
from fuzzymodels.cli.commands import checked_jobs, files_read, how_read
from fuzzymodels.cli.data import refuse_overwriting
from fuzzymodels.cli.estimators import estimators
from fuzzymodels.cli.output import Output, Shown, text_cells
from fuzzymodels.cli.picture import blank_figure, write_figure
from fuzzymodels.cli.series import SeriesData, series_data
from fuzzymodels.common.errors import InputError
from fuzzymodels.forecasting.timeline import shown

_BACKTEST_OPTIONS = ("start", "every", "criteria", "jobs")
_FIGURE_INCHES = (9.0, 4.2)


def forecast(arguments: Namespace) -> None:
    refuse_overwriting(files_read(arguments), [arguments.plot, arguments.output])
    _check_options(arguments)
    figure = blank_figure(arguments.plot) if arguments.plot else None
    output = Output.of(arguments, TABLE_FORMATS) if arguments.backtest else None
    estimator = estimators(arguments, [arguments.model])[arguments.model]
    lags = arguments.lags[0] if len(arguments.lags) == 1 else arguments.lags
    forecaster = fm.Forecaster(
        estimator, lags, arguments.steps, arguments.differences, consecutive=arguments.consecutive
    )
    data = series_data(arguments)
    print(f"{how_read(data.report)}\nPeriods: {_span(data.y)}", file=sys.stderr)
    drawn = _backtest(forecaster, data, arguments, output) if output else _forecast(forecaster, data, arguments)
    if figure is not None:
        figure.set_size_inches(*_FIGURE_INCHES)
        fm.plot_series(drawn, data.y, figure.subplots(), X=data.X, last=arguments.last)
        write_figure(figure, arguments.plot)


def _check_options(arguments: Namespace) -> None:
    for option in _BACKTEST_OPTIONS:
        if getattr(arguments, option) is not None and not arguments.backtest:
            raise InputError(f"--{option} is for a backtest, so it needs --backtest.")
    if (arguments.format or arguments.float_format) and not arguments.backtest:
        raise InputError("--format and --float-format are for --backtest. Forecasts are written with every digit.")
    if arguments.last is not None and not arguments.plot:
        raise InputError("--last is for the picture, so it needs --plot FILE.")


def _forecast(forecaster: Any, data: SeriesData, arguments: Namespace) -> Any:
    """Write the forecasts, and return the fitted forecaster."""
    if data.X is not None and len(data.X) < len(data.y) + forecaster.steps:
        raise InputError(
            f"The forecasts need {', '.join(data.X)} for the {forecaster.steps} periods after "
            f"{shown(data.y.index[-1])}. Add those rows to the file, and leave {data.y.name} empty in them."
        )
    with redirect_stdout(sys.stderr):
        forecasts = forecaster.fit(data.y, data.X).forecast(data.X)
    fm.write_table(forecasts.set_axis(forecasts.index.astype(str)).to_frame(), arguments.output or sys.stdout)
    return forecaster


def _backtest(forecaster: Any, data: SeriesData, arguments: Namespace, output: Output) -> pd.Series:
    """Write the criteria by step, and return the predictions."""
    every = 1 if arguments.every is None else arguments.every
    options = {"every": every, "criteria": arguments.criteria, "n_jobs": checked_jobs(arguments)}
    with redirect_stdout(sys.stderr):
        table = fm.backtest(forecaster, data.y, data.X, arguments.start, **options)
    output.write_table(table if table["left_out"].ne("").any() else table.drop(columns="left_out"), _by_step)
    return table.predictions


def _by_step(table: Any, shown_as: Shown) -> str:
    return str(text_cells(table, shown_as).T.to_string())


def _span(y: pd.Series) -> str:
    return f"{len(y)}, from {shown(y.index[0])} to {shown(y.index[-1])}"
