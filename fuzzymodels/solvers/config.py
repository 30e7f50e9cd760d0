"""Read solvers.yaml and the user's overrides of it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from fuzzymodels.errors import InputError, unknown

PROBLEM_CLASSES = ("LP", "MILP", "QP", "NLP", "MINLP")
ENVIRONMENT_VARIABLE = "FUZZYMODELS_SOLVERS"
SolverChoice = str | os.PathLike[str] | Mapping[str, Any] | None

_INTERFACES = {"highspy": ("LP", "MILP", "QP"), "cyipopt": ("LP", "QP", "NLP"), "pyomo": PROBLEM_CLASSES}
_TOP_KEYS = {"classes": Mapping, "solvers": Mapping, "use": str, "options": Mapping}
_SOLVER_KEYS = {
    "interface": str,
    "factory": str,
    "handles": list,
    "global": bool,
    "install": str,
    "options": Mapping,
    "qp_options": Mapping,
    "warm_start_options": Mapping,
}


@dataclass(frozen=True)
class SolverSpec:
    name: str
    interface: str
    factory: str
    handles: tuple[str, ...]
    is_global: bool
    install: str
    options: dict[str, Any]
    qp_options: dict[str, Any]
    warm_start_options: dict[str, Any]


@dataclass(frozen=True)
class Config:
    classes: dict[str, list[str]]
    solvers: dict[str, SolverSpec]
    use: str | None


def load_config(solver: SolverChoice = None) -> Config:
    """The defaults, then the file in $FUZZYMODELS_SOLVERS, then `solver`: a name, a file or a mapping."""
    layers: list[Mapping[str, Any]] = []
    if path := os.environ.get(ENVIRONMENT_VARIABLE):
        layers.append(_read(Path(path)))
    if isinstance(solver, Mapping):
        layers.append(solver)
    elif isinstance(solver, os.PathLike) or (isinstance(solver, str) and solver.endswith((".yaml", ".yml"))):
        layers.append(_read(Path(solver)))
    elif not (solver is None or isinstance(solver, str)):
        raise InputError(f"solver must be a name, a YAML file or a mapping, not {solver!r}.")
    elif not layers:
        return _default_config(solver)
    elif solver is not None:
        layers.append({"use": solver})
    return _combined(layers)


@cache
def _default_config(name: str | None) -> Config:
    return _combined([] if name is None else [{"use": name}])


@cache
def _defaults() -> Mapping[str, Any]:
    here = Path(__file__).parent
    in_wheel = here / "solvers.yaml"
    return _read(in_wheel if in_wheel.exists() else here.parents[1] / "solvers.yaml")


def _read(path: Path) -> Mapping[str, Any]:
    try:
        settings: Mapping[str, Any] = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the solver file {path}: {error}") from None
    return settings


def _combined(layers: list[Mapping[str, Any]]) -> Config:
    settings = _defaults()
    for layer in layers:
        _check_keys(layer, _TOP_KEYS, "the solver settings")
        settings = _merged(settings, layer)
    use, classes, entries = settings.get("use"), settings["classes"], settings["solvers"]
    if use is not None:
        matches = [name for name in entries if str(name).lower() == use.lower()]
        if not matches:
            raise unknown("solver", use, entries)
        use = matches[0]
    if "options" in settings:
        if use is None:
            raise InputError("Top-level `options` belong to one solver: name it with `use`.")
        entries = _merged(entries, {use: {"options": settings["options"]}})
    for problem_class, names in classes.items():
        if problem_class not in PROBLEM_CLASSES:
            raise unknown("problem class", problem_class, PROBLEM_CLASSES)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f"classes.{problem_class} must be a list of solver names, not {names!r}.")
    solvers = {name: _spec(name, entry, classes) for name, entry in entries.items()}
    for problem_class, names in classes.items():
        for name in names:
            if name not in solvers:
                raise unknown("solver", name, solvers)
            if problem_class not in solvers[name].handles:
                raise InputError(f"classes.{problem_class} lists {name}, which cannot take that class.")
    return Config(dict(classes), solvers, use)


def _spec(name: str, entry: Any, classes: Mapping[str, list[str]]) -> SolverSpec:
    _check_keys(entry, _SOLVER_KEYS, f"solver {name}")
    interface = entry.get("interface", "pyomo")
    if interface not in _INTERFACES:
        raise unknown("interface", interface, _INTERFACES)
    handles = entry.get("handles") or [kind for kind, names in classes.items() if name in names]
    if not handles:
        raise InputError(f"Solver {name} needs `handles`, such as [LP, MILP], or a place under `classes`.")
    for kind in handles:
        if kind not in _INTERFACES[interface]:
            raise unknown(f"problem class for {interface}", kind, _INTERFACES[interface])
    options = (
        {key: yaml_number(value) for key, value in entry.get(section, {}).items()}
        for section in ("options", "qp_options", "warm_start_options")
    )
    install = entry.get("install", f"install {name} so that Pyomo finds it")
    factory, is_global = entry.get("factory", name), entry.get("global", False)
    return SolverSpec(name, interface, factory, tuple(handles), is_global, install, *options)


def yaml_number(value: Any) -> Any:
    """The value, or the number that it spells: YAML 1.1 reads 1e-9 as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def _check_keys(entry: Any, allowed: Mapping[str, type], where: str) -> None:
    if not isinstance(entry, Mapping):
        raise InputError(f"Expected keys and values in {where}, not {entry!r}.")
    for key, value in entry.items():
        if key not in allowed:
            raise unknown(f"key in {where}:", key, allowed)
        if not isinstance(value, allowed[key]):
            raise InputError(f"`{key}` in {where} must be a {allowed[key].__name__.lower()}, not {value!r}.")


def _merged(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in override.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged
