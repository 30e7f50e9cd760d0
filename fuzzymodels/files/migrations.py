"""Bring the JSON of a saved model from each format version to the next."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

Document = dict[str, Any]
_CALIBRATION_SETTINGS = ("coverage", "calibration_size", "random_state")
_OF_THE_LEVEL = ("credibility_", "z0_", "p0_", "band_duals_")


def checksum(document: Document) -> str:
    """The sum covers everything that a prediction depends on."""
    predictive = "inputs", "response", "coefficients", "calibration" if document["version"] == 2 else "wrappers"
    text = json.dumps([*map(document.get, predictive), document["attributes"].get("read_options_")], sort_keys=True)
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


def _from_2(old: Document) -> Document:
    """Version 2 had no wrappers: it kept the most credible h as one model, and a calibration beside the model."""
    if old["checksum"] != checksum(old):
        raise ValueError("its checksum does not match")
    new: Document = {key: value for key, value in old.items() if key != "calibration"} | {"version": 3, "wrappers": []}
    if old["model"] == "optimal-h":
        new |= _band_and_level(old)
    if "calibration" in old:
        settings = {name: old["calibration"][name] for name in _CALIBRATION_SETTINGS}
        calibration: Document = {
            "model": "conformal",
            "subclass": None,
            "has_own_predict": False,
            "title": "Calibrated intervals",
            "parameters": settings | {"estimator": {}},
            "attributes": {name: old["calibration"][name] for name in ("stretch_", "floor_", "n_calibration_")},
        }
        new["wrappers"].append(calibration)
    return new | {"checksum": checksum(new)}


def _band_and_level(old: Document) -> Document:
    """The file has the credibility as its objective, and lacks that of the band."""
    attributes = old["attributes"]
    level = {key: old[key] for key in ("model", "subclass", "has_own_predict", "title", "parameters", "result")}
    level["attributes"] = {name: attributes[name] for name in _OF_THE_LEVEL}
    unknown = {"status": "best found", "objective": {"$float": "nan"}, "bound": None, "gap": None}
    return {
        "model": "tanaka",
        "subclass": old["subclass"],
        "has_own_predict": False,
        "title": "Tanaka's fuzzy regression",
        "parameters": {"h": attributes["h_"]} | old["parameters"],
        "result": old["result"]
        | unknown
        | {"duals": attributes["band_duals_"], "message": "its objective was not saved"},
        "attributes": {name: value for name, value in attributes.items() if name not in _OF_THE_LEVEL},
        "wrappers": [level],
    }


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_1, 2: _from_2}
