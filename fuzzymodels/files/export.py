"""Write an estimator's complete model for other solvers."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from pyomo.common.errors import PyomoException
from pyomo.environ import Objective, Var, maximize, minimize  # importing this also registers the writers
from pyomo.opt import WriterFactory

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.core.capabilities import capability
from fuzzymodels.files.atomic import FilePath, replacing

FORMATS = {"lp": "lp", "mps": "mps", "nl": "nl", "gms": "gams", "gams": "gams"}
# SCIP takes a square only without spaces, and CBC guesses at fixed columns unless the file says FREE.
_RESPELLINGS = {"lp": (b" ^ 2", b"^2"), "mps": (b"NAME fuzzymodels", b"NAME fuzzymodels FREE")}
_LONGEST = 48  # characters of a name
_SAFE_START = re.compile(r"(?!e\d|inf|nan)[a-z]", re.IGNORECASE)  # an LP reader takes e1, inf and nan for numbers


def export(
    estimator: Any, X: Any, y: Any, path: FilePath, *, sample_weight: Any = None, format: str | None = None
) -> None:
    """Write `estimator.build(X, y)` as an LP, MPS, NL or GAMS file, by `format` or the path's suffix.

    An NL file keeps its names in a .row and a .col file beside it. With fuzzy inputs, the model is for
    the signs that a fit ends with.
    """
    name = (format or Path(path).suffix.lstrip(".")).lower()
    if name not in FORMATS:
        raise unknown("model format", name, FORMATS)
    capability(estimator, "build", "export")
    model = estimator.build(X, y) if sample_weight is None else estimator.build(X, y, sample_weight)
    model.name = "fuzzymodels"
    options: dict[str, Any] = {"symbolic_solver_labels": True} if name == "nl" else {"labeler": _Names(model)}
    if name == "mps":
        _minimise(model)
        options["skip_objective_sense"] = True
    with replacing(path) as scratch:
        try:
            WriterFactory(FORMATS[name])(model, str(scratch), lambda capability: True, options)
        except (PyomoException, ValueError, RuntimeError) as error:
            raise InputError(f"The model cannot be written as {name}; NL takes any model. {error}") from None
        if name in _RESPELLINGS and _RESPELLINGS[name][0] in (written := scratch.read_bytes()):
            scratch.write_bytes(written.replace(*_RESPELLINGS[name]))


def _minimise(model: Any) -> None:
    """GLPK refuses an MPS file that states its sense, and CBC ignores it. So a maximum is written negated."""
    for objective in model.component_data_objects(Objective, active=True):
        if objective.sense == maximize:
            objective.expr = -objective.expr
            objective.sense = minimize


class _Names:
    """This gives names such as center_creativity, which every format allows. Ones that would clash get a number."""

    def __init__(self, model: Any) -> None:
        self._names: dict[int, tuple[Any, str]] = {}
        self._parents: dict[int, tuple[Any, str]] = {}
        self._taken: set[str] = set()
        for variable in model.component_data_objects(Var):  # in the order of the columns, in every format
            self(variable)

    def __call__(self, component: Any) -> str:
        if id(component) not in self._names:
            parent, index = component.parent_component(), component.index()
            words = index if isinstance(index, tuple) else (index,)
            if not parent.is_indexed():
                words = ()
            if id(parent) not in self._parents:
                self._parents[id(parent)] = parent, parent.name  # Pyomo makes a name anew each time
            stem = "_".join(filter(None, map(_in_words, map(str, (self._parents[id(parent)][1], *words)))))[:_LONGEST]
            stem = stem if _SAFE_START.match(stem) else f"v_{stem}"
            name, copy = stem, 1
            while name.lower() in self._taken:  # GAMS ignores case
                copy += 1
                name = f"{stem}_{copy}"
            self._taken.add(name.lower())
            self._names[id(component)] = component, name
        return self._names[id(component)][1]


def _in_words(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text
    return re.sub("_+", "_", "".join(map(_in_ascii, unicodedata.normalize("NFKD", text)))).strip("_")


def _in_ascii(character: str) -> str:
    """Accents go, other scripts' letters become their code points, and the rest separates words."""
    if character.isalnum():
        return character if character.isascii() else f"u{ord(character):04x}"
    return "" if unicodedata.combining(character) else "_"
