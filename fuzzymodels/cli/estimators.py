"""This module makes the estimators that the arguments name."""

import runpy
from argparse import Namespace
from typing import Any

import yaml

import fuzzymodels
from fuzzymodels.common.catalog import MODELS, WRAPPERS
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.core.estimator import Estimator
from fuzzymodels.core.wrapper import parameter_names
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.solvers.config import as_settings, yaml_number


def estimators(arguments: Namespace, models: list[str]) -> dict[str, Any]:
    """Return each model with those of the parameters that it has. A parameter that none has is an error."""
    parameters = _parameters(arguments)
    made = {model: _estimator(model) for model in models}
    known = sorted({name for estimator in made.values() for name in _names(estimator)})
    for name in parameters:
        if name not in known:
            raise unknown(f"parameter for {', '.join(models)}:", name, known)
    for estimator in made.values():
        estimator.set_params(**{name: value for name, value in parameters.items() if name in _names(estimator)})
    return made


def innermost(model: str) -> str:
    """Return a model's name without those of the wrappers around it."""
    outer, _, inner = model.partition(":")
    return innermost(inner) if outer in WRAPPERS else model


def _names(estimator: Any) -> set[str]:
    return {*parameter_names(estimator), *estimator.get_params()}


def _learner(name: str) -> Any:
    from sklearn.utils import all_estimators

    regressors = dict(all_estimators("regressor"))
    if name not in regressors:
        raise unknown("scikit-learn regressor", name, regressors)
    learner = _with_defaults(regressors[name], name)
    return learner.set_params(random_state=0) if "random_state" in learner.get_params() else learner


def _estimator(model: str) -> Any:
    outer, _, inner = model.partition(":")
    if outer in WRAPPERS:
        kind, usual = WRAPPERS[outer]
        make = _learner if outer == "learner" else _estimator
        return getattr(fuzzymodels, kind)(make(inner or usual))
    if model in MODELS:
        return getattr(fuzzymodels, MODELS[model])()
    if ".py:" not in model and not model.endswith(".py"):
        raise unknown("model", model, [*MODELS, *WRAPPERS, "FILE.py:Class"])
    kind = _defined_in_file(model)
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise InputError(f"{model} is no subclass of fm.FuzzyRegressor or fm.Wrapper.")
    return _with_defaults(kind, model)


def _with_defaults(kind: type, model: str) -> Any:
    try:
        return kind()
    except TypeError as error:
        raise InputError(f"Every parameter of {model} needs a default: {error}") from None


def _solver(arguments: Namespace) -> Any:
    limits = {"time_limit": arguments.time_limit, "gap": arguments.gap, "log": arguments.log or None}
    given = {key: value for key, value in limits.items() if value is not None}
    solver = getattr(arguments, "solver", None)
    return {**as_settings(solver), **given} if given else solver


def formula_of(arguments: Namespace) -> tuple[str | None, list[str]]:
    """Return the formula on the command line, and the names of its parameters."""
    settings = _settings(arguments)
    formula = settings.get("formula")
    return formula if isinstance(formula, str) else None, list(Unknowns.of(settings.get("parameters")).ranges)


def _parameters(arguments: Namespace) -> dict[str, Any]:
    hooks = {name: getattr(arguments, name) for name in ("constraints", "extend")}
    return {name: _defined_in_file(code) for name, code in hooks.items() if code} | _settings(arguments)


def _settings(arguments: Namespace) -> dict[str, Any]:
    given = {
        "h": arguments.h,
        "symmetric": False if arguments.asymmetric else None,
        "fit_intercept": False if arguments.no_intercept else None,
        "formula": arguments.formula,
        "parameters": dict(map(_range, arguments.parameters)) if arguments.parameters else None,
        "solver": _solver(arguments),
    }
    parameters = {name: value for name, value in given.items() if value is not None}
    for text in arguments.param or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {text!r}.")
        parameters[name.strip().replace("-", "_")] = _value(value)
    return parameters


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, ends = text.partition("=")
    low, colon, high = ends.partition(":")
    try:
        return name.strip(), (float(low), float(high if colon else low))
    except ValueError:
        raise InputError(f"--parameters takes NAME=LOW:HIGH or NAME=VALUE, as in k=0:5, not {text!r}.") from None


def _value(text: str) -> Any:
    """Read the text as YAML, so that true, null, [1, -1] and {x: -1} work."""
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
