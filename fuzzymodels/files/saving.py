"""Fitted models as versioned JSON, which loads without running code. docs/files.md describes the format."""

import json
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import fuzzymodels
from fuzzymodels.analysis.conformal import ConformalRegressor
from fuzzymodels.catalog import MODELS
from fuzzymodels.data.inputs import Features
from fuzzymodels.errors import InputError
from fuzzymodels.estimators.base import FuzzyRegressor
from fuzzymodels.estimators.driver import Fit
from fuzzymodels.estimators.linear import LinearRegressor
from fuzzymodels.files.atomic import FilePath, replacing
from fuzzymodels.files.json_values import MissingHook, decode, encode
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.numbers.trapezoid import PARTS
from fuzzymodels.solvers.result import Result, Stage

FORMAT, VERSION = "fuzzymodels", 1
_CLASSES = {name: getattr(fuzzymodels, kind) for name, kind in MODELS.items()} | {"linear": LinearRegressor}
_ADOPTED = (
    "features_",
    "terms_",
    "n_features_in_",
    "feature_names_in_",
    "intercept_",
    "coef_",
    "result_",
    "objective_",
)
_CALIBRATION = ("coverage", "calibration_size", "random_state", "stretch_", "floor_", "n_calibration_")


def save(estimator: Any, path: FilePath) -> None:
    """Save a fitted estimator, calibrated or not. Hooks and subclasses are recorded by name only."""
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION, "written_by": fuzzymodels.__version__}
    if isinstance(estimator, ConformalRegressor):
        _require_fitted(estimator)
        document["calibration"] = {name: getattr(estimator, name) for name in _CALIBRATION}
        estimator = estimator.estimator_
    if not isinstance(estimator, FuzzyRegressor):
        raise InputError(
            f"Only this package's estimators can be saved, not a {type(estimator).__name__}. They encode "
            "columns of the dtype 'category' themselves; keep a whole pipeline with joblib."
        )
    _require_fitted(estimator)
    model = next(name for name, kind in _CLASSES.items() if isinstance(estimator, kind))
    coefficients = estimator.coefficients_.items()
    document |= {
        "model": model,
        "subclass": getattr(
            estimator, "_subclass", None if type(estimator) is _CLASSES[model] else type(estimator).__name__
        ),
        "title": estimator.title,
        "parameters": getattr(estimator, "_other_parameters", {}) | estimator.get_params(deep=False),
        "inputs": asdict(estimator.features_),
        "coefficients": [{"term": term, **dict(zip(PARTS, value.parts, strict=True))} for term, value in coefficients],
        "result": vars(estimator.result_) | {"stages": [asdict(stage) for stage in estimator.result_.stages]},
        "attributes": {name: value for name, value in vars(estimator).items() if _is_extra(name)},
    }
    text = json.dumps(encode(document), indent=1, ensure_ascii=False, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def load(path: FilePath, estimator_class: type[FuzzyRegressor] | None = None) -> Any:
    """The saved estimator. One of a subclass loads as its base, unless `estimator_class` names the subclass."""
    try:
        content = Path(path).read_bytes()
        heading = json.loads(content)
        if heading["format"] != FORMAT:
            raise ValueError("it has another format")
        if heading["version"] == VERSION:
            return _restored(json.loads(content, object_hook=decode), estimator_class)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a saved fuzzymodels model, or is damaged: {reason}") from None
    raise InputError(
        f"{path} has format version {heading['version']}; this release reads {VERSION}. Upgrade fuzzymodels."
    )


def _restored(document: dict[str, Any], estimator_class: type[FuzzyRegressor] | None) -> Any:
    kind, parameters = estimator_class or _CLASSES[document["model"]], document["parameters"]
    stands_in = bool(document["subclass"]) and estimator_class is None
    known = signature(kind).parameters if stands_in else parameters
    estimator = kind(**{name: value for name, value in parameters.items() if name in known})
    if stands_in:
        others = {name: value for name, value in parameters.items() if name not in known}
        estimator.__dict__.update(title=document["title"], _subclass=document["subclass"], _other_parameters=others)
        estimator.extend = estimator.extend or MissingHook(f"the subclass {document['subclass']}")
    features, rows, result = Features(**document["inputs"]), document["coefficients"], document["result"]
    terms, coefficients = ([row["term"] for row in rows], trapezoidal(*([row[part] for row in rows] for part in PARTS)))
    if terms not in (features.terms, ["intercept", *features.terms]) or coefficients.isna().any():
        raise ValueError("its coefficients do not match its inputs")
    fit = Fit(coefficients, Result(**result | {"stages": [Stage(**stage) for stage in result["stages"]]}))
    estimator.adopt(
        features, terms, fit, {name: value for name, value in document["attributes"].items() if _is_extra(name)}
    )
    if "calibration" not in document:
        return estimator
    calibrated = ConformalRegressor(estimator)
    calibrated.__dict__.update({name: document["calibration"][name] for name in _CALIBRATION}, estimator_=estimator)
    return calibrated


def _is_extra(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name not in _ADOPTED


def _require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError("The estimator is not fitted, so there is nothing to save.") from None
