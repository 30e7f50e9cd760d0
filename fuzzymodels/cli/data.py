"""This module reads the data that the arguments name."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

from fuzzymodels.cli.estimators import formula_of
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.syntax import parse
from fuzzymodels.datasets import load_dataset
from fuzzymodels.files.groups import has_suffix
from fuzzymodels.files.names import name_key
from fuzzymodels.files.read_options import EVERY_VARIABLE, ReadOptions
from fuzzymodels.files.reading import errors_naming, linguistic_scales, tuple_roles
from fuzzymodels.files.selection import Selection
from fuzzymodels.files.source import open_sheet
from fuzzymodels.files.writing import write_table

DATASET = "dataset:"
_OTHERS = "<the other columns>"  # what a dot in a formula stands for, until the header is read


@dataclass(frozen=True)
class Training:
    """`read_options` is plain JSON, and `input_data` takes it to read another file the same way."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    report: dict[str, Any]
    read_options: dict[str, Any]


def training_data(arguments: Namespace) -> Training:
    source, usual_target = source_of(arguments.file)
    target = usual_target if arguments.target is None else arguments.target
    special = [name for name in (target, arguments.weights) if name is not None]
    options = ReadOptions.of(given_options(arguments))
    formula, parameters = formula_of(arguments)
    named, categories = _formula_columns(formula, parameters, [_OTHERS]) if formula else (arguments.features, [])
    options = replace(options, categorical=[*options.categorical, *categories])
    with errors_naming(arguments.file):
        wanted = [name for name in (*(named or ()), *(arguments.features or ())) if name != _OTHERS]
        selection = Selection(open_sheet(source, options), options, [*wanted, *special])
        special = [target_of(selection, target), *(selection.variable(name).name for name in special[1:])]
        features = arguments.features
        others = _other_variables(selection, features, special)
        if formula:
            features = _formula_columns(formula, parameters, others)[0]
            if barred := [name for name in features if selection.variable(name).name not in others]:
                raise InputError(
                    f"The formula uses {barred[0]!r}, which is the target, the weights or not in --features."
                )
        frame = selection.read(features and [*features, *special])
        if empty := [name for name in special if name not in frame]:
            raise InputError(f"The column {empty[0]!r} is empty.")
    report = dict(frame.attrs)
    frame = _numbered(frame)
    weights = frame[special[1]] if arguments.weights else None
    X = frame.drop(columns=special)
    if _OTHERS in (named or ()):  # the columns that the formula removes from the dot are there by name alone
        X = X.reindex(columns=others)
    return Training(X, frame[special[0]], weights, report, options.as_json())


def target_of(selection: Selection, target: str | None) -> str:
    """Return the target's name as the file spells it."""
    if target is None:
        names = ", ".join(variable.name for variable in selection.variables.values())
        raise InputError(f"Name the variable to explain with --target: one of {names}.")
    return selection.variable(target).name


def _other_variables(selection: Selection, features: list[str] | None, special: list[str]) -> list[str]:
    variables = map(selection.variable, features) if features else selection.variables.values()
    return [variable.name for variable in variables if variable.name not in special]


def _formula_columns(formula: str, parameters: list[str], others: list[str]) -> tuple[list[str], list[str]]:
    """Return the columns that the formula uses, and those that are only categories. A dot stands for `others`."""
    parsed = parse(formula, tuple(others))
    return [name for name in parsed.names if name not in parameters], parsed.categories


def input_data(arguments: Namespace, fitted: Any, remembered: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Return the columns that a fitted model needs, under the model's names for them.

    `remembered` is the `read_options` of the fit. The arguments take precedence over it.
    """
    features = fitted.features_
    names = [str(name) for name in features.names]
    terms = getattr(fitted, "fuzzy_terms_", getattr(fitted, "signs_", {}))  # older files have only the signs
    fuzzy = set(features.fuzzy if isinstance(features, Formula) else map(str, terms))
    levels = {str(name): {str(level): level for level in known} for name, known in features.levels.items()}
    source, _ = source_of(arguments.file)
    given = given_options(arguments)
    with errors_naming(arguments.file):
        sheet = open_sheet(source, ReadOptions.of(given, remembered))
        present = set(map(name_key, sheet.names))
        options = ReadOptions.of(given, _applicable(remembered or {}, present))
        # A model's input such as temp_min or TempMin was an ordinary column, whatever its name suggests.
        plain = [name for name in names if name_key(name) in present and (name not in fuzzy or has_suffix(name))]
        options = replace(options, categorical=list(levels), crisp=[*options.crisp, *plain])
        frame = Selection(sheet, options).read(names, levels)
    frame.columns = features.names
    for name, values in frame.items():
        if has_width(values) and str(name) not in fuzzy:
            raise InputError(
                f"{name!r} was crisp in the fit, but here it is fuzzy. If other columns have joined its group, keep "
                "them out with --crisp."
            )
        if str(name) in levels:
            frame[name] = values.map(lambda text, known=levels[str(name)]: known.get(text, text))
    return _numbered(frame)


def has_width(column: pd.Series) -> bool:
    return bool(column.dtype == "fuzzy" and column.array.area.any())


def tables_read(arguments: Namespace) -> list[str]:
    """Return the paths of the data file and the tables of linguistic terms."""
    return [arguments.file, *(path for _, path in map(_for_variable, arguments.linguistic or ()))]


def refuse_overwriting(inputs: Iterable[str | None], outputs: Iterable[str | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise InputError(f"{path} is already in use in this command; writing to it would lose it.")
        if not Path(path).resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        taken.add(Path(path).resolve())


def source_of(file: str) -> tuple[Any, str | None]:
    """Return what to read, and for a bundled data set its target."""
    if not file.startswith(DATASET):
        return file, None
    dataset = load_dataset(file.removeprefix(DATASET))
    text = StringIO()
    write_table(dataset.frame, text)
    text.seek(0)
    return text, dataset.target


def given_options(arguments: Namespace) -> dict[str, Any]:
    """Return the read options that are on the command line, in their long forms."""
    given = {option.name: getattr(arguments, option.name, None) for option in fields(ReadOptions)}
    if arguments.group:
        given["groups"] = dict(map(_group, arguments.group))
    if arguments.tuples:
        given["tuples"] = tuple_roles(dict(map(_for_variable, arguments.tuples)))
    if arguments.linguistic:
        encoding = arguments.encoding or ReadOptions.encoding
        given["linguistic"] = linguistic_scales(dict(map(_for_variable, arguments.linguistic)), encoding)
    return {name: value for name, value in given.items() if value is not None}


def _group(text: str) -> tuple[str, dict[str, str]]:
    name, _, members = text.partition(":")
    pairs = [member.partition("=") for member in members.split(",")]
    if not name or not all(role and column for role, _, column in pairs):
        raise InputError(f"--group takes NAME:ROLE=COLUMN,..., as in y:center=mean,spread=sd, not {text!r}.")
    return name, {role.strip(): column for role, _, column in pairs}


def _for_variable(text: str) -> tuple[str, str]:
    """Split `V=VALUE`. A VALUE alone is for every variable."""
    name, equals, value = text.partition("=")
    return (name, value) if equals else (EVERY_VARIABLE, text)


def _applicable(remembered: Mapping[str, Any], present: set[str]) -> dict[str, Any]:
    """Return the options without those about columns that this file lacks, as it may well lack the output's."""

    def has(name: str) -> bool:
        return name_key(name) in present

    options = ReadOptions.of({}, remembered)
    return replace(
        options,
        label=options.label if options.label and has(options.label) else None,
        ignore=list(filter(has, options.ignore)),
        crisp=list(filter(has, options.crisp)),
        groups={name: members for name, members in options.groups.items() if all(map(has, members.values()))},
        tuples={name: roles for name, roles in options.tuples.items() if name == EVERY_VARIABLE or has(name)},
        linguistic={name: scale for name, scale in options.linguistic.items() if name == EVERY_VARIABLE or has(name)},
    ).as_json()


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows without labels count from 1, as people count them."""
    return frame if frame.attrs["label"] else frame.set_axis(frame.index + 1)
