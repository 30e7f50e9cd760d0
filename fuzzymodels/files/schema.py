"""The shape of a saved model, as a JSON Schema. It is checked after any migration, before values are decoded."""

from collections.abc import Callable
from functools import cache
from typing import Any

import fastjsonschema

from fuzzymodels.numbers.trapezoid import PARTS


def _record(optional: dict[str, Any] | None = None, **required: Any) -> dict[str, Any]:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(items: Any, **limits: int) -> dict[str, Any]:
    return {"type": "array", "items": items, **limits}


_ANY: dict[str, Any] = {}
_TEXT, _FLAG, _OBJECT = {"type": "string"}, {"type": "boolean"}, {"type": "object"}
_NUMBER, _COUNT = {"type": "number"}, {"type": "integer", "minimum": 0}
_FLOAT = {"anyOf": [_NUMBER, _record(**{"$float": {"enum": ["inf", "-inf", "nan"]}})]}
_MAYBE_FLOAT = {"anyOf": [_FLOAT, {"type": "null"}]}

_RESPONSE = {
    "oneOf": [
        _record(kind={"const": "coefficients"}, parts=_list(_TEXT, minItems=1), tnorm={"enum": ["min", "weakest"]}),
        _record(
            kind={"const": "trees"},
            parts=_list(_TEXT, minItems=1),
            terms=_list(_ANY, minItems=1),
            variables=_list(_record(name=_TEXT, index=_ANY, value=_NUMBER), minItems=1),
            output=_list({"type": ["number", "array"]}, minItems=4, maxItems=4),
            reads_fuzzy_inputs=_FLAG,
        ),
    ]
}
_RESULT = _record(
    status={"enum": ["optimal", "locally optimal", "best found"]},
    **dict.fromkeys(("solver", "problem_class", "message", "path", "path_reason"), _TEXT),
    objective=_FLOAT,
    bound=_MAYBE_FLOAT,
    gap=_MAYBE_FLOAT,
    seconds=_NUMBER,
    stages=_list(_record(name=_TEXT, solver=_TEXT, problem_class=_TEXT, solves=_COUNT, seconds=_NUMBER)),
    duals=_OBJECT,
    variables=_OBJECT,
    row_constraints=_list(_TEXT),
)
_IDENTITY: dict[str, Any] = {
    "model": _TEXT,
    "subclass": {"type": ["string", "null"]},
    "has_own_predict": _FLAG,
    "title": _TEXT,
    "parameters": _OBJECT,
}
_WRAPPER = _record({"result": _RESULT}, **_IDENTITY, attributes=_OBJECT)
_ATTRIBUTES = {
    "type": "object",
    "properties": {"statistics_": _OBJECT, "output_name_": _TEXT, "n_rows_": _COUNT, "total_weight_": _NUMBER},
    "required": ["statistics_", "output_name_", "n_rows_", "total_weight_", "binding_labels_"],
}
_COLUMNS = {"names": _list(_ANY), "levels": _OBJECT, "by_name": _FLAG}
_FORMULA = {"text": _TEXT, "labels": _list(_TEXT), "fuzzy": _list(_TEXT), "state": _OBJECT, "values": _OBJECT}
_KERNEL = _record(kind=_TEXT, gamma=_NUMBER, degree=_COUNT, coef0=_NUMBER, landmarks=_list(_list(_NUMBER)))
SCHEMA = _record(
    **dict.fromkeys(("format", "written_by", "checksum"), _TEXT),
    version=_COUNT,
    **_IDENTITY,
    wrappers=_list(_WRAPPER),
    inputs=_record(_FORMULA | {"kernel": _KERNEL}, **_COLUMNS)
    | {"dependencies": {key: list(_FORMULA) for key in _FORMULA}},
    response=_RESPONSE,
    coefficients=_list(_record(term=_ANY, **dict.fromkeys(PARTS, _NUMBER))),
    result=_RESULT,
    attributes=_ATTRIBUTES,
)


@cache
def validator() -> Callable[[Any], Any]:
    """Raises a ValueError that names the first wrong place."""
    validate: Callable[[Any], Any] = fastjsonschema.compile(SCHEMA)
    return validate
