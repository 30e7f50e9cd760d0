"""What each command does and prints."""

import json
import math
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import fuzzymodels as fm
from fuzzymodels.catalog import ALL, MODELS, USUAL
from fuzzymodels.checks import check_number
from fuzzymodels.cli.arguments import SUMMARY_FORMATS, TABLE_FORMATS
from fuzzymodels.cli.data import Training, input_data, refuse_overwriting, tables_read, training_data
from fuzzymodels.cli.estimators import estimators
from fuzzymodels.cli.output import Output, text_cells
from fuzzymodels.errors import InfeasibleError, InputError, unknown
from fuzzymodels.files.atomic import replacing
from fuzzymodels.numbers.trapezoid import PARTS

_LINE = 120  # characters of a table as text


def fit(arguments: Namespace) -> None:
    refuse_overwriting(_files_read(arguments), [arguments.save, arguments.plot, arguments.output])
    if arguments.json and (arguments.format or arguments.float_format):
        raise InputError("--json has a format of its own, so it takes neither --format nor --float-format.")
    for option in ("level", "seed", "jobs"):
        if arguments.bootstrap is None and getattr(arguments, option) is not None:
            raise InputError(f"--{option} is for the intervals, so it needs --bootstrap N.")
    output = Output(arguments.output, "json") if arguments.json else Output.of(arguments, SUMMARY_FORMATS)
    figure, resampling = _figure(arguments.plot) if arguments.plot else None, _resampling(arguments)
    (estimator,), data = estimators(arguments, [arguments.model]).values(), training_data(arguments)
    with _solving(estimator, data):
        estimator.fit(data.X, data.y, data.weights)
    if arguments.save:
        estimator.read_options_ = data.read_options
        fm.save(estimator, arguments.save)
    if figure is not None:
        _draw(figure, estimator, data)
        with replacing(arguments.plot) as scratch:
            figure.savefig(scratch, dpi=150)
    intervals = None
    if arguments.bootstrap is not None:
        intervals = _resampled(fm.bootstrap, estimator, data, arguments.bootstrap, resampling)
    if arguments.json:
        output.write(json.dumps(_as_json(arguments.model, estimator, data, intervals), indent=2, default=str))
        return
    summary = estimator.summary(intervals, float_format=output.float_format)
    if output.form == "text":
        output.write(f"{summary}\n\n{_how_read(data)}")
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
    fitted = getattr(estimator, "estimator_", estimator)
    X = input_data(arguments, fitted, getattr(fitted, "read_options_", None))
    table = fm.prediction_table(estimator, X, arguments.h)
    if not (X.attrs["label"] or X.attrs["dropped"]):
        table = table.reset_index(drop=True)
    _report_dropped(X.attrs)
    fm.write_table(table, arguments.output or sys.stdout)


def export(arguments: Namespace) -> None:
    refuse_overwriting(_files_read(arguments), [arguments.output])
    (estimator,), data = estimators(arguments, [arguments.model]).values(), training_data(arguments)
    fm.export(estimator, data.X, data.y, arguments.output, sample_weight=data.weights, format=arguments.format)
    _report_dropped(data.report)


def compare(arguments: Namespace) -> None:
    refuse_overwriting(_files_read(arguments), [arguments.output])
    output, jobs = Output.of(arguments, TABLE_FORMATS), _jobs(arguments)
    data = training_data(arguments)
    has_fuzzy_inputs = any(values.dtype == "fuzzy" and values.array.area.any() for _, values in data.X.items())
    usual = [name for name in USUAL if getattr(fm, MODELS[name]).takes_fuzzy_inputs or not has_fuzzy_inputs]
    given = arguments.models or usual
    chosen = estimators(arguments, [name for entry in given for name in (MODELS if entry == ALL else [entry])])
    options = {"solvers": arguments.solvers, "sample_weight": data.weights, "n_jobs": jobs}
    with redirect_stdout(sys.stderr):
        table = fm.compare(
            chosen, data.X, data.y, arguments.cv, errors="report" if ALL in given else "raise", **options
        )
    _report_dropped(data.report)
    if arguments.criteria:
        table = _chosen_columns(table, arguments.criteria)
    output.write_table(table, _comparison_text)


def solvers(arguments: Namespace) -> None:
    table = fm.solver_table(arguments.solver).reset_index(names="solver")
    widths = {name: max(len(name), values.str.len().max()) for name, values in table.items()}
    for row in [table.columns, *table.itertuples(index=False)]:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths.values(), strict=True)).rstrip())
    if "NLP" not in " ".join(table["used for"]).split():
        print("\nNo solver takes an NLP: T_W fits use their search alone, and nonlinear hooks raise.")


def _resampling_command(analysis: Callable[..., Any], arguments: Namespace) -> None:
    refuse_overwriting(_files_read(arguments), [arguments.output])
    output, resampling = Output.of(arguments, TABLE_FORMATS), _resampling(arguments)
    (estimator,), data = estimators(arguments, [arguments.model]).values(), training_data(arguments)
    table = _resampled(analysis, estimator, data, arguments.resamples, resampling)
    _report_dropped(data.report)
    output.write_table(table)


def _resampling(arguments: Namespace) -> dict[str, Any]:
    """The options that are given, checked before any fit."""
    level, seed = getattr(arguments, "level", None), arguments.seed
    if level is not None and not 0 < level < 1:
        raise InputError(f"--level must be between 0 and 1, as 0.95, not {level:g}.")
    if seed is not None:
        check_number("--seed", seed, 0, whole=True)
    given = {"level": level, "random_state": seed, "n_jobs": _jobs(arguments)}
    return {name: value for name, value in given.items() if value is not None}


def _jobs(arguments: Namespace) -> Any:
    if arguments.jobs == 0:
        raise InputError("--jobs must not be 0.")
    return arguments.jobs


def _resampled(
    analysis: Callable[..., Any], estimator: Any, data: Training, count: int, options: dict[str, Any]
) -> Any:
    with _solving(estimator, data), warnings.catch_warnings(record=True) as caught:
        table = analysis(estimator, data.X, data.y, count, sample_weight=data.weights, **options)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"fuzzymodels: warning: {message}", file=sys.stderr)
    return table


@contextmanager
def _solving(estimator: Any, data: Training) -> Iterator[None]:
    """A log must not mix with the results, and an infeasible model says what conflicts."""
    with redirect_stdout(sys.stderr):
        try:
            yield
        except InfeasibleError as error:
            found = fm.conflicts(estimator, data.X, data.y, sample_weight=data.weights).itertuples()
            listed = "".join(f"\n  {row.kind} {row.name}: {row.statement}" for row in found)
            raise InfeasibleError(f"{error} These cannot all hold:{listed}" if listed else str(error)) from None


def _files_read(arguments: Namespace) -> list[str | None]:
    models = getattr(arguments, "models", None) or [getattr(arguments, "model", None)]
    hooks = [code.rpartition(":")[0] for code in (arguments.constraints, arguments.extend, *models) if code]
    return [*tables_read(arguments), getattr(arguments, "solver", None), *hooks]


def _report_dropped(report: dict[str, Any]) -> None:
    if report["dropped"]:
        print(f"Rows dropped for missing values: {report['dropped']}", file=sys.stderr)


def _how_read(data: Training) -> str:
    width = max(map(len, data.report["read_as"])) + 2
    lines = ["Read as", *(name.ljust(width) + kind for name, kind in data.report["read_as"].items())]
    if data.report["label"]:
        lines.append(f"Row labels: {data.report['label']}")
    if data.report["dropped"]:
        lines.append(f"Rows dropped for missing values: {data.report['dropped']}")
    return "\n".join(lines)


def _as_json(model: str, estimator: Any, data: Training, intervals: Any) -> dict[str, Any]:
    result = estimator.result_
    document = {"model": model, "objective": estimator.objective_, "solver": result.solver, "status": result.status}
    document |= {"bound": result.bound, "gap": result.gap if result.gap != math.inf else None}
    for name in ("h", "credibility", "z0", "p0", "outliers", "signs", "aliased"):
        if hasattr(estimator, f"{name}_"):
            document[name] = getattr(estimator, f"{name}_")
    if estimator.formula is not None:
        document |= {"formula": estimator.formula, "parameters": estimator.parameters_}
    if hasattr(estimator, "unidentified_"):
        document["unidentified"] = [
            {"term": term, "spread": side, "low": low, "high": high if math.isfinite(high) else None}
            for (term, side), (low, high) in estimator.unidentified_.items()
        ]
    if hasattr(estimator, "coefficients_"):
        by_term = estimator.coefficients_.items()
        document["coefficients"] = {term: dict(zip(PARTS, value.parts, strict=True)) for term, value in by_term}
    else:
        document["estimates"] = [
            {"term": t, "part": part, "value": v} for (t, part), v in estimator.estimates().items()
        ]
    if intervals is not None:
        document["intervals"] = [
            {
                "term": term,
                "part": part,
                **{end: row[end] if math.isfinite(row[end]) else None for end in ("low", "high")},
            }
            for (term, part), row in intervals.iterrows()
        ]
    return document | {
        "criteria": {name: None if math.isnan(value) else value for name, value in estimator.statistics_.items()},
        "left_out": {name: value.left_out for name, value in estimator.statistics_.items() if value.left_out},
        "stages": [{key: value for key, value in asdict(stage).items() if key != "seconds"} for stage in result.stages],
        "message": result.message,
        "rows": estimator.n_rows_,
        "dropped": data.report["dropped"],
        "read_as": data.report["read_as"],
    }


def _chosen_columns(table: Any, names: list[str]) -> Any:
    """With the remarks that bear on them."""
    remarks = ["left_out", "reason"]
    known = table.columns.drop(remarks, errors="ignore")
    if others := [name for name in names if name not in known]:
        raise unknown("criterion for this data:", others[0], known)
    table = table.assign(left_out=[_counts_of(counts, names) for counts in table["left_out"]])
    return table[[*dict.fromkeys(names), *(name for name in remarks if name in table and table[name].ne("").any())]]


def _counts_of(counts: str, criteria: Any) -> str:
    return ", ".join(count for count in counts.split(", ") if count.split(" ")[0] in criteria)


def _comparison_text(table: Any, shown_as: Callable[[float], str]) -> str:
    """To fit a terminal: criteria down the page, or all models down it. Without the criteria that no row defines."""
    reasons = {model: reason for model, reason in table.get("reason", {}).items() if reason}
    shown = table.drop(index=list(reasons), columns="reason", errors="ignore").dropna(axis=1, how="all")
    cells = text_cells(shown.drop(columns="left_out", errors="ignore"), shown_as)
    notes = []
    for model, counts in table.get("left_out", {}).items():
        if counts := _counts_of(counts, shown):
            notes.append(f"{model}: rows left out as undefined: {counts}")
    notes += [f"{model}: not fitted: {reason}" for model, reason in reasons.items()]
    if "reason" in table:
        text = cells.rename_axis(index=None).to_string(line_width=_LINE)
    else:
        text = cells.T.rename_axis(columns=None).to_string()
    return "\n".join([text, *([""] if notes else []), *notes])


def _figure(path: str) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    formats, suffix = figure.canvas.get_supported_filetypes(), Path(path).suffix.lower().lstrip(".")
    if suffix not in formats:
        raise unknown("picture format", suffix, formats)
    return figure


def _draw(figure: Any, estimator: Any, data: Training) -> None:
    has_level = hasattr(estimator, "h_")
    figure.set_size_inches(4.6 * (2 + has_level), 4.2)
    axes = figure.subplots(1, 2 + has_level)
    is_line = data.X.shape[1] == 1 and data.X.dtypes.iloc[0].kind == "f"
    (fm.plot_band if is_line else fm.plot_observed)(estimator, data.X, data.y, axes[0])
    fm.plot_coefficients(estimator, axes[1])
    if has_level:
        fm.plot_credibility(estimator, data.X, data.y, axes[2], sample_weight=data.weights)
