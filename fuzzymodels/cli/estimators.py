"""From arguments to estimators."""

import runpy
from argparse import Namespace
from typing import Any

import yaml

import fuzzymodels
from fuzzymodels.catalog import MODELS
from fuzzymodels.errors import InputError, unknown
from fuzzymodels.solvers.config import as_settings, yaml_number


def estimators(arguments: Namespace, models: list[str]) -> dict[str, Any]:
    """Each model with those of the parameters that it has. A parameter that none has is an error."""
    parameters, made = _parameters(arguments), {}
    for model in models:
        made[model] = _estimator(model)
    known = sorted({name for estimator in made.values() for name in estimator.get_params()})
    for name in parameters:
        if name not in known:
            raise unknown(f"parameter for {', '.join(models)}:", name, known)
    for estimator in made.values():
        estimator.set_params(**{name: value for name, value in parameters.items() if name in estimator.get_params()})
    return made


def _estimator(model: str) -> Any:
    if model in MODELS:
        return getattr(fuzzymodels, MODELS[model])()
    if ".py:" not in model:
        raise unknown("model", model, [*MODELS, "FILE.py:Class"])
    kind = _defined_in_file(model)
    if not (isinstance(kind, type) and issubclass(kind, fuzzymodels.FuzzyRegressor)):
        raise InputError(f"{model} is no subclass of fm.FuzzyRegressor.")
    try:
        return kind()
    except TypeError as error:
        raise InputError(f"Every parameter of {model} needs a default: {error}") from None


def _solver(arguments: Namespace) -> Any:
    limits = {"time_limit": arguments.time_limit, "gap": arguments.gap, "log": arguments.log or None}
    given, solver = (
        {key: value for key, value in limits.items() if value is not None},
        getattr(arguments, "solver", None),
    )
    return {**as_settings(solver), **given} if given else solver


def _parameters(arguments: Namespace) -> dict[str, Any]:
    given = {
        "h": arguments.h,
        "symmetric": False if arguments.asymmetric else None,
        "fit_intercept": False if arguments.no_intercept else None,
        "solver": _solver(arguments),
        "constraints": arguments.constraints and _defined_in_file(arguments.constraints),
        "extend": arguments.extend and _defined_in_file(arguments.extend),
    }
    parameters = {name: value for name, value in given.items() if value is not None}
    for text in arguments.param or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {text!r}.")
        parameters[name.strip().replace("-", "_")] = _value(value)
    return parameters


def _value(text: str) -> Any:
    """Read as YAML, so that true, null, [1, -1] and {x: -1} work."""
    try:
        return None if text == "None" else yaml_number(yaml.safe_load(text))
    except yaml.YAMLError:
        raise InputError(f"Cannot read the value {text!r}.") from None


def _defined_in_file(reference: str) -> Any:
    path, _, name = reference.rpartition(":")
    if not path or not name.isidentifier():
        raise InputError(f"A hook or a model is given as FILE.py:NAME, not {reference!r}.")
    try:
        defined = runpy.run_path(path)
    except Exception as error:
        raise InputError(f"Cannot run {path}: {type(error).__name__}: {error}") from error
    functions = {key: value for key, value in defined.items() if callable(value)}
    if name not in functions:
        raise unknown(f"function or class in {path}:", name, functions)
    return functions[name]
