"""What each command does and prints."""

import json
import math
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import fuzzymodels as fm
from fuzzymodels.catalog import MODELS
from fuzzymodels.cli.data import Training, input_data, refuse_overwriting, tables_read, training_data
from fuzzymodels.cli.estimators import estimators
from fuzzymodels.errors import InfeasibleError, InputError, unknown
from fuzzymodels.files.atomic import replacing
from fuzzymodels.numbers.trapezoid import PARTS
from fuzzymodels.tables import number

_TABLE_FORMATS = {".tex": "latex", ".md": "markdown", ".csv": "csv", ".txt": "text"}


def fit(arguments: Namespace) -> None:
    refuse_overwriting(_files_read(arguments), [arguments.save, arguments.plot])
    figure = _figure(arguments.plot) if arguments.plot else None
    (estimator,), data = estimators(arguments, [arguments.model]).values(), training_data(arguments)
    try:
        with redirect_stdout(sys.stderr):  # a log must not mix with the results
            estimator.fit(data.X, data.y, data.weights)
    except InfeasibleError as error:
        with redirect_stdout(sys.stderr):
            found = fm.conflicts(estimator, data.X, data.y, sample_weight=data.weights).itertuples()
        listed = "".join(f"\n  {row.kind} {row.name}: {row.statement}" for row in found)
        raise InfeasibleError(f"{error} These cannot all hold:{listed}") from None
    if arguments.save:
        estimator.read_options_ = data.read_options
        fm.save(estimator, arguments.save)
    if figure is not None:
        _draw(figure, estimator, data)
        with replacing(arguments.plot) as scratch:
            figure.savefig(scratch, dpi=150)
    if arguments.json:
        print(json.dumps(_as_json(arguments.model, estimator, data), indent=2, default=str))
    else:
        print(estimator.summary(), _how_read(data), sep="\n\n")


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
    suffix = Path(arguments.output).suffix.lower() if arguments.output else ".txt"
    if not arguments.format and suffix not in _TABLE_FORMATS:
        raise unknown("table suffix", suffix, _TABLE_FORMATS)
    if arguments.jobs == 0:
        raise InputError("--jobs must not be 0.")
    data = training_data(arguments)
    has_fuzzy_inputs = any(values.dtype == "fuzzy" and values.array.area.any() for _, values in data.X.items())
    suitable = [name for name, kind in MODELS.items() if getattr(fm, kind).takes_fuzzy_inputs or not has_fuzzy_inputs]
    chosen = estimators(arguments, arguments.models or suitable)
    options = {"solvers": arguments.solvers, "sample_weight": data.weights, "n_jobs": arguments.jobs}
    with redirect_stdout(sys.stderr):
        table = fm.compare(chosen, data.X, data.y, arguments.cv, **options)
    form = arguments.format or _TABLE_FORMATS[suffix]
    text = _as_text(table) if form == "text" else getattr(table, f"to_{form}")().rstrip()
    _report_dropped(data.report)
    if not arguments.output:
        print(text)
        return
    with replacing(arguments.output) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8", newline="")


def solvers(arguments: Namespace) -> None:
    table = fm.solver_table(arguments.solver).reset_index(names="solver")
    widths = {name: max(len(name), values.str.len().max()) for name, values in table.items()}
    for row in [table.columns, *table.itertuples(index=False)]:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths.values(), strict=True)).rstrip())
    if "NLP" not in " ".join(table["used for"]).split():
        print("\nNo solver takes an NLP: T_W fits use their search alone, and nonlinear hooks raise.")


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


def _as_json(model: str, estimator: Any, data: Training) -> dict[str, Any]:
    result = estimator.result_
    document = {"model": model, "objective": estimator.objective_, "solver": result.solver, "status": result.status}
    document |= {"bound": result.bound, "gap": result.gap if result.gap != math.inf else None}
    for name in ("h", "credibility", "z0", "p0", "outliers", "signs"):
        if hasattr(estimator, f"{name}_"):
            document[name] = getattr(estimator, f"{name}_")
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
    return document | {
        "criteria": {name: None if math.isnan(value) else value for name, value in estimator.statistics_.items()},
        "left_out": {name: value.left_out for name, value in estimator.statistics_.items() if value.left_out},
        "stages": [{key: value for key, value in asdict(stage).items() if key != "seconds"} for stage in result.stages],
        "message": result.message,
        "rows": estimator.n_rows_,
        "dropped": data.report["dropped"],
        "read_as": data.report["read_as"],
    }


def _as_text(table: Any) -> str:
    """Criteria down the page, which fits a terminal, and without those that no row defines."""
    shown = table.dropna(axis=1, how="all")
    cells = shown.drop(columns="left_out").map(lambda v: ("-" if v != v else number(v)) if isinstance(v, float) else v)
    notes = []
    for model, counts in table["left_out"].items():
        if counts := ", ".join(count for count in counts.split(", ") if count.split(" ")[0] in shown):
            notes.append(f"{model}: rows left out as undefined: {counts}")
    return "\n".join([cells.T.rename_axis(columns=None).to_string(), *([""] if notes else []), *notes])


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
