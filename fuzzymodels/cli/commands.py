"""Each function here runs one command on a data file, and prints its result."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import fuzzymodels as fm
from fuzzymodels.cli.arguments import SUMMARY_FORMATS, TABLE_FORMATS
from fuzzymodels.cli.comparison import chosen_columns, comparison_text
from fuzzymodels.cli.data import Training, input_data, refuse_overwriting, tables_read, training_data
from fuzzymodels.cli.estimators import estimators, innermost
from fuzzymodels.cli.fit_json import as_json
from fuzzymodels.cli.output import Output
from fuzzymodels.cli.picture import blank_figure, draw
from fuzzymodels.common.catalog import ALL, IN_ALL, USUAL
from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InfeasibleError, InputError
from fuzzymodels.core import FuzzyRegressor


def fit(arguments: Namespace) -> None:
    refuse_overwriting(files_read(arguments), [arguments.save, arguments.plot, arguments.output])
    if arguments.json and (arguments.format or arguments.float_format):
        raise InputError("--json has a format of its own, so it takes neither --format nor --float-format.")
    for option in ("level", "seed", "jobs"):
        if arguments.bootstrap is None and getattr(arguments, option) is not None:
            raise InputError(f"--{option} is for the intervals, so it needs --bootstrap N.")
    output = Output(arguments.output, "json") if arguments.json else Output.of(arguments, SUMMARY_FORMATS)
    figure = blank_figure(arguments.plot) if arguments.plot else None
    resampling = _resampling(arguments)
    estimator, data = _estimator_and_data(arguments)
    with _solving(estimator, data):
        estimator.fit(data.X, data.y, data.weights)
    if arguments.save:
        estimator.read_options_ = data.read_options
        fm.save(estimator, arguments.save)
    if figure is not None:
        draw(figure, estimator, data, arguments.plot)
    intervals = None
    if arguments.bootstrap is not None:
        intervals = _resampled(fm.bootstrap, estimator, data, arguments.bootstrap, resampling)
    if arguments.json:
        output.write(as_json(arguments.model, estimator, data, intervals))
        return
    summary = estimator.summary(intervals, float_format=output.float_format)
    if output.form == "text":
        output.write(f"{summary}\n\n{how_read(data.report)}")
    else:
        _report_dropped(data.report)
        output.write(getattr(summary, f"to_{output.form}")())


def bootstrap(arguments: Namespace) -> None:
    _resampling_command(fm.bootstrap, arguments)


def significance(arguments: Namespace) -> None:
    _resampling_command(fm.significance, arguments)


def predict(arguments: Namespace) -> None:
    refuse_overwriting([*tables_read(arguments), arguments.model], [arguments.output])
    estimator = fm.load(arguments.model)
    if hasattr(estimator, "forecast"):
        raise InputError(f"{arguments.model} holds a Forecaster, which takes a series. Use fm.load(...).forecast().")
    X = input_data(arguments, estimator, getattr(estimator, "read_options_", None))
    table = fm.prediction_table(estimator, X, arguments.h)
    if not (X.attrs["label"] or X.attrs["dropped"]):
        table = table.reset_index(drop=True)
    _report_dropped(X.attrs)
    fm.write_table(table, arguments.output or sys.stdout)


def export(arguments: Namespace) -> None:
    refuse_overwriting(files_read(arguments), [arguments.output])
    estimator, data = _estimator_and_data(arguments)
    fm.export(estimator, data.X, data.y, arguments.output, sample_weight=data.weights, format=arguments.format)
    _report_dropped(data.report)


def compare(arguments: Namespace) -> None:
    refuse_overwriting(files_read(arguments), [arguments.output])
    output = Output.of(arguments, TABLE_FORMATS)
    jobs = checked_jobs(arguments)
    data = training_data(arguments)
    given = arguments.models or USUAL
    chosen = estimators(arguments, [name for entry in given for name in (IN_ALL if entry == ALL else [entry])])
    options = {"solvers": arguments.solvers, "sample_weight": data.weights, "n_jobs": jobs}
    with redirect_stdout(sys.stderr):
        table = fm.compare(
            chosen, data.X, data.y, arguments.cv, errors="report" if ALL in given else "raise", **options
        )
    _report_dropped(data.report)
    if arguments.criteria:
        table = chosen_columns(table, arguments.criteria)
    output.write_table(table, comparison_text)


def _estimator_and_data(arguments: Namespace) -> tuple[FuzzyRegressor, Training]:
    return estimators(arguments, [arguments.model])[arguments.model], training_data(arguments)


def _resampling_command(analysis: Callable[..., Any], arguments: Namespace) -> None:
    refuse_overwriting(files_read(arguments), [arguments.output])
    output = Output.of(arguments, TABLE_FORMATS)
    resampling = _resampling(arguments)
    estimator, data = _estimator_and_data(arguments)
    table = _resampled(analysis, estimator, data, arguments.resamples, resampling)
    _report_dropped(data.report)
    output.write_table(table)


def _resampling(arguments: Namespace) -> dict[str, Any]:
    """Return the options that are given. They are checked before any fit."""
    level, seed = getattr(arguments, "level", None), arguments.seed
    if level is not None and not 0 < level < 1:
        raise InputError(f"--level must be between 0 and 1, as 0.95, not {level:g}.")
    if seed is not None:
        check_number("--seed", seed, 0, whole=True)
    given = {"level": level, "random_state": seed, "n_jobs": checked_jobs(arguments)}
    return {name: value for name, value in given.items() if value is not None}


def checked_jobs(arguments: Namespace) -> Any:
    if arguments.jobs == 0:
        raise InputError("--jobs must not be 0.")
    return arguments.jobs


def _resampled(
    analysis: Callable[..., Any], estimator: FuzzyRegressor, data: Training, count: int, options: dict[str, Any]
) -> Any:
    with _solving(estimator, data), warnings.catch_warnings(record=True) as caught:
        table = analysis(estimator, data.X, data.y, count, sample_weight=data.weights, **options)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"fuzzymodels: warning: {message}", file=sys.stderr)
    return table


@contextmanager
def _solving(estimator: FuzzyRegressor, data: Training) -> Iterator[None]:
    """A log must not mix with the results, and an infeasible model says what conflicts."""
    with redirect_stdout(sys.stderr):
        try:
            yield
        except InfeasibleError as error:
            found = fm.conflicts(estimator, data.X, data.y, sample_weight=data.weights).itertuples()
            listed = "".join(f"\n  {row.kind} {row.name}: {row.statement}" for row in found)
            raise InfeasibleError(f"{error} These cannot all hold:{listed}" if listed else str(error)) from None


def files_read(arguments: Namespace) -> list[str | None]:
    models, solvers = (
        getattr(arguments, f"{name}s", None) or [getattr(arguments, name, None)] for name in ("model", "solver")
    )
    hooks = [innermost(code).rpartition(":")[0] for code in (arguments.constraints, arguments.extend, *models) if code]
    return [*tables_read(arguments), *solvers, *hooks]


def _report_dropped(report: dict[str, Any]) -> None:
    if report["dropped"]:
        print(f"Rows dropped for missing values: {report['dropped']}", file=sys.stderr)


def how_read(report: dict[str, Any]) -> str:
    width = max(map(len, report["read_as"])) + 2
    lines = ["Read as", *(name.ljust(width) + kind for name, kind in report["read_as"].items())]
    if report["label"]:
        lines.append(f"Row labels: {report['label']}")
    if report["dropped"]:
        lines.append(f"Rows dropped for missing values: {report['dropped']}")
    return "\n".join(lines)
