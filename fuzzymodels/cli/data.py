"""From arguments to data."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

from fuzzymodels.datasets import load_dataset
from fuzzymodels.errors import InputError
from fuzzymodels.files.groups import name_key
from fuzzymodels.files.reading import Selection, errors_naming
from fuzzymodels.files.sheet import Format, Sheet, open_sheet
from fuzzymodels.files.writing import write_table

DATASET = "dataset:"


@dataclass(frozen=True)
class Training:
    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    report: dict[str, Any]


def training_data(arguments: Namespace) -> Training:
    source, usual_target = _source(arguments.file)
    target = usual_target if arguments.target is None else arguments.target
    with errors_naming(arguments.file):
        sheet = _sheet(source, arguments)
        selection = _selection(sheet, arguments, arguments.ignore or (), arguments.categorical or (), ())
        if target is None:
            names = ", ".join(variable.name for variable in selection.variables.values())
            raise InputError(f"Name the variable to explain with --target: one of {names}.")
        special = [selection.variable(name).name for name in (target, arguments.weights) if name is not None]
        frame = selection.read(arguments.features and [*arguments.features, *special], arguments.drop_missing)
        if empty := [name for name in special if name not in frame]:
            raise InputError(f"The column {empty[0]!r} is empty.")
    report = dict(frame.attrs)
    frame = _numbered(frame)
    weights = frame[special[1]] if arguments.weights else None
    return Training(frame.drop(columns=special), frame[special[0]], weights, report)


def input_data(arguments: Namespace, fitted: Any) -> pd.DataFrame:
    """The columns that a fitted model needs, under the model's names for them."""
    features = fitted.features_
    names = [str(name) for name in features.names]
    source, _ = _source(arguments.file)
    with errors_naming(arguments.file):
        sheet = _sheet(source, arguments)
        # A model's input such as temp_min was an ordinary column, whatever its suffix.
        present = set(map(name_key, sheet.names))
        plain = [name for name in names if name_key(name) in present]
        frame = _selection(sheet, arguments, (), map(str, features.levels), plain).read(names, arguments.drop_missing)
    frame.columns = features.names
    for name, values in frame.items():
        if values.dtype == "fuzzy" and values.array.area.any() and name not in getattr(fitted, "signs_", {}):
            raise InputError(
                f"{name!r} was crisp in the fit, but here it has the columns of a fuzzy variable. Keep the others "
                "out of its group with --crisp."
            )
    for name, levels in features.levels.items():
        by_text = {str(level): level for level in levels}
        frame[name] = frame[name].map(lambda text, known=by_text: known.get(text, text))
    return _numbered(frame)


def refuse_overwriting(inputs: Iterable[str | None], outputs: Iterable[str | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise InputError(f"{path} is already in use in this command; writing to it would lose it.")
        if not Path(path).resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        taken.add(Path(path).resolve())


def _source(file: str) -> tuple[Any, str | None]:
    """What to read, and for a bundled data set its target."""
    if not file.startswith(DATASET):
        return file, None
    dataset, text = load_dataset(file.removeprefix(DATASET)), StringIO()
    write_table(dataset.frame, text)
    text.seek(0)
    return text, dataset.target


def _sheet(source: Any, arguments: Namespace) -> Sheet:
    form = Format(arguments.encoding, arguments.sheet, arguments.header, arguments.decimal, arguments.thousands)
    return open_sheet(source, form)


def _selection(
    sheet: Sheet, arguments: Namespace, ignore: Iterable[str], categorical: Iterable[str], crisp: Iterable[str]
) -> Selection:
    groups = {}
    for text in arguments.group or ():
        name, _, members = text.partition(":")
        pairs = [member.partition("=") for member in members.split(",")]
        if not name or not all(role and column for role, _, column in pairs):
            raise InputError(f"--group takes NAME:ROLE=COLUMN,..., as in y:center=mean,spread=sd, not {text!r}.")
        groups[name] = {role.strip(): column for role, _, column in pairs}
    return Selection(sheet, ignore, arguments.label, categorical, [*(arguments.crisp or ()), *crisp], groups)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows without labels count from 1, as people count them."""
    return frame if frame.attrs["label"] else frame.set_axis(frame.index + 1)
