"""Read solvers.yaml and the user's overrides of it."""

import math
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError, unknown

PROBLEM_CLASSES = ("LP", "MILP", "QP", "NLP", "MINLP")
ENVIRONMENT_VARIABLE = "FUZZYMODELS_SOLVERS"
SolverChoice = str | os.PathLike[str] | Mapping[str, Any] | None

_INTERFACES = {
    "highspy": ("LP", "MILP", "QP"),
    "cyipopt": ("LP", "QP", "NLP"),
    "casadi": ("LP", "QP", "NLP"),
    "piqp": ("LP", "QP"),
    "pyomo": PROBLEM_CLASSES,
}
_TOP_KEYS = {
    "classes": Mapping,
    "solvers": Mapping,
    "use": str,
    "start": object,
    "options": Mapping,
    "time_limit": object,
    "gap": object,
    "log": bool,
    "gap_options": Mapping,
    "time_options": Mapping,
}
_OPTION_SECTIONS = ("options", "qp_options", "warm_start_options", "log_options")
_SOLVER_KEYS = {
    "interface": str,
    "factory": str,
    "handles": list,
    "global": bool,
    "sos": bool,
    "install": str,
    **dict.fromkeys(_OPTION_SECTIONS, Mapping),
}


@dataclass(frozen=True)
class SolverSpec:
    name: str
    interface: str
    factory: str
    handles: tuple[str, ...]
    is_global: bool
    takes_sos: bool
    install: str
    gap_option: str | None
    time_option: str | None
    options: dict[str, Any]
    qp_options: dict[str, Any]
    warm_start_options: dict[str, Any]
    log_options: dict[str, Any]


@dataclass(frozen=True)
class Config:
    classes: dict[str, list[str]]
    solvers: dict[str, SolverSpec]
    use: str | None
    start: str | None
    time_limit: float
    gap: float | None
    log: bool


def load_config(solver: SolverChoice = None) -> Config:
    """Combine the defaults, the file in $FUZZYMODELS_SOLVERS and `solver`, which is a name, a file or a mapping."""
    path = os.environ.get(ENVIRONMENT_VARIABLE)
    if not path and (solver is None or (isinstance(solver, str) and not _is_file(solver))):
        return _default_config(solver)
    return _combined([_read(Path(path)) if path else {}, as_settings(solver)])


def as_settings(solver: SolverChoice) -> Mapping[str, Any]:
    """Return any form of `solver=` as a mapping."""
    if solver is None or isinstance(solver, Mapping):
        return solver or {}
    if not isinstance(solver, str | os.PathLike):
        raise InputError(f"solver must be a name, a YAML file or a mapping, not {solver!r}.")
    return _read(Path(solver)) if _is_file(solver) else {"use": solver}


def _is_file(solver: str | os.PathLike[str]) -> bool:
    return not isinstance(solver, str) or solver.endswith((".yaml", ".yml"))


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
        if matches:
            use = matches[0]
        else:
            entries = {**entries, use: {"handles": list(PROBLEM_CLASSES), **_pyomo_entry(use, entries)}}
    if "options" in settings:
        if use is None:
            raise InputError("Top-level `options` belong to one solver: name it with `use`.")
        entries = _merged(entries, {use: {"options": settings["options"]}})
    for problem_class, names in classes.items():
        if problem_class not in PROBLEM_CLASSES:
            raise unknown("problem class", problem_class, PROBLEM_CLASSES)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f"classes.{problem_class} must be a list of solver names, not {names!r}.")
        entries = {**entries, **{name: _pyomo_entry(name, entries) for name in names if name not in entries}}
    solvers = {name: _spec(name, entry, settings) for name, entry in entries.items()}
    for problem_class, names in classes.items():
        for name in names:
            if problem_class not in solvers[name].handles:
                raise InputError(f"classes.{problem_class} lists {name}, which cannot take that class.")
    if (start := settings["start"]) is not None and start not in list(solvers):
        raise unknown("solver under `start`:", start, solvers)
    time_limit, gap = (yaml_number(settings.get(key)) for key in ("time_limit", "gap"))
    if time_limit not in (None, math.inf):
        check_number("time_limit", time_limit, 0)
    if gap is not None:
        check_number("gap", gap, 0)
    time_limit = math.inf if time_limit is None else time_limit
    return Config(dict(classes), solvers, use, start, time_limit, gap, settings["log"])


def _pyomo_entry(name: str, entries: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entry of a solver that only Pyomo knows: a plugin, or a program that reads NL files."""
    from pyomo.environ import SolverFactory

    if name not in SolverFactory and not shutil.which(name):
        raise unknown("solver", name, [*entries, *(known for known in SolverFactory if not known.startswith("_"))])
    # Another interface to a listed solver, such as scip_persistent, is trusted as far as that one.
    twin: Mapping[str, Any] = next((entries[word] for word in name.split("_") if word in entries), {"sos": True})
    inherited = {key: twin[key] for key in ("handles", "global", "sos") if key in twin}
    return inherited | {key: twin[key] for key in _OPTION_SECTIONS if key in twin and twin.get("interface") == "pyomo"}


def _spec(name: str, entry: Any, settings: Mapping[str, Any]) -> SolverSpec:
    _check_keys(entry, _SOLVER_KEYS, f"solver {name}")
    interface = entry.get("interface", "pyomo")
    if interface not in _INTERFACES:
        raise unknown("interface", interface, _INTERFACES)
    handles = entry.get("handles") or [kind for kind, names in settings["classes"].items() if name in names]
    if not handles:
        raise InputError(f"Solver {name} needs `handles`, such as [LP, MILP], or a place under `classes`.")
    for kind in handles:
        if kind not in _INTERFACES[interface]:
            raise unknown(f"problem class for {interface}", kind, _INTERFACES[interface])
    factory = entry.get("factory", name)

    def option_name(table: str) -> str | None:
        return next((settings[table][word] for word in [factory, *factory.split("_")] if word in settings[table]), None)

    return SolverSpec(
        name,
        interface,
        factory,
        tuple(handles),
        entry.get("global", False),
        entry.get("sos", False),
        entry.get("install", f"install {name} so that Pyomo finds it"),
        option_name("gap_options"),
        option_name("time_options"),
        *({key: yaml_number(value) for key, value in entry.get(section, {}).items()} for section in _OPTION_SECTIONS),
    )


def yaml_number(value: Any) -> Any:
    """Return the value, or the number that it spells: YAML 1.1 reads 1e-9 as text."""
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
