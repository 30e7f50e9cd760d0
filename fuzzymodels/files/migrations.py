"""Bring the JSON of a saved model from each format version to the next."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

Document = dict[str, Any]
_PREDICTIVE = ("inputs", "response", "coefficients", "calibration")


def checksum(document: Document) -> str:
    """Of everything that a prediction depends on."""
    text = json.dumps([*map(document.get, _PREDICTIVE), document["attributes"].get("read_options_")], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _from_1(old: Document) -> Document:
    """Version 1 knew only fuzzy coefficients, and had no bound, path or checksum."""
    attributes, result = dict(old["attributes"]), dict(old["result"])
    tnorm = "weakest" if old["model"] == "tw" else "min"
    if (old["model"] == "tw") != ("unidentified_" in attributes):
        raise ValueError("its attributes are those of another model")
    has_intercept = [row["term"] for row in old["coefficients"][:1]] == ["intercept"]
    if old["parameters"].get("fit_intercept") and not has_intercept:
        raise ValueError("its intercept is missing")
    if old["model"] == "optimal-h":  # its duals were those of Tanaka's objective
        attributes["band_duals_"], result["duals"] = result["duals"], {}
    new = old | {
        "version": 2,
        "has_own_predict": False,
        "response": {"kind": "coefficients", "parts": attributes.pop("parts_"), "tnorm": tnorm},
        "result": result | {"path": "", "path_reason": "", "bound": None, "gap": None},
        "attributes": attributes,
    }
    return new | {"checksum": checksum(new)}


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_1}
