"""Fitted models as versioned JSON, which loads without running code. docs/saving.md describes the format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import fuzzymodels
from fuzzymodels.analysis.conformal import ConformalRegressor
from fuzzymodels.base import BandRegressor, FuzzyRegressor, LinearRegressor
from fuzzymodels.catalog import MODELS
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features
from fuzzymodels.data.sample import INTERCEPT
from fuzzymodels.data.syntax import parse
from fuzzymodels.errors import InputError
from fuzzymodels.files.atomic import FilePath, replacing
from fuzzymodels.files.json_values import MissingHook, decode, encode
from fuzzymodels.files.migrations import MIGRATIONS, Document, checksum
from fuzzymodels.files.schema import validator
from fuzzymodels.responses.predictors import Predictor, predictor_from
from fuzzymodels.solvers.result import Result, Stage

FORMAT, VERSION = "fuzzymodels", 2
_BASES = {"linear": LinearRegressor, "band": BandRegressor, "fuzzy": FuzzyRegressor}
_CLASSES = {name: getattr(fuzzymodels, kind) for name, kind in MODELS.items()} | _BASES
_NAMES = {kind: name for name, kind in _CLASSES.items()}
_ADOPTED = (
    "features_",
    "n_features_in_",
    "feature_names_in_",
    "response_",
    "terms_",
    "parts_",
    "result_",
    "objective_",
)
_CALIBRATION = ("coverage", "calibration_size", "random_state", "stretch_", "floor_", "n_calibration_")


class _NeedsClassError(InputError):
    """The file is sound, but holds too little to predict."""


def save(estimator: Any, path: FilePath) -> None:
    """Save a fitted estimator, calibrated or not. Hooks and subclasses are recorded by name only."""
    document: Document = {"format": FORMAT, "version": VERSION, "written_by": fuzzymodels.__version__}
    if hasattr(estimator, "stretch_"):
        document["calibration"] = {name: getattr(estimator, name) for name in _CALIBRATION}
        estimator = estimator.estimator_
    _require_fitted(estimator)
    if not hasattr(estimator, "response_"):
        raise InputError(
            f"Only fuzzy estimators can be saved, not a {type(estimator).__name__}. They encode "
            "columns of the dtype 'category' themselves; keep a whole pipeline with joblib."
        )
    kind = type(estimator)
    ours: Any = next(base for base in kind.__mro__ if base in _NAMES)
    document |= {
        "model": _NAMES[ours],
        "subclass": getattr(estimator, "_subclass", None if kind is ours else kind.__name__),
        "has_own_predict": kind.predict is not ours.predict,
        "title": estimator.title,
        "parameters": getattr(estimator, "_other_parameters", {}) | estimator.get_params(deep=False),
        "inputs": vars(estimator.features_),
        **estimator.response_.as_data(),
        "result": vars(estimator.result_) | {"stages": [asdict(stage) for stage in estimator.result_.stages]},
        "attributes": {name: value for name, value in vars(estimator).items() if _is_extra(name)},
    }
    document = encode(document)
    text = json.dumps(document | {"checksum": checksum(document)}, indent=1, ensure_ascii=False, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def load(path: FilePath, estimator_class: type[FuzzyRegressor] | None = None) -> Any:
    """The saved estimator. One of a subclass loads as its base, unless `estimator_class` names the subclass."""
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != FORMAT:
            raise ValueError("it has another format")
        while document["version"] in MIGRATIONS:
            document = MIGRATIONS[document["version"]](document)
        if not document["version"] > VERSION:
            validator()(document)
            estimator = _restored(json.loads(json.dumps(document), object_hook=decode), estimator_class)
            if document["version"] != VERSION or document["checksum"] != checksum(document):
                raise ValueError("its checksum does not match")
            return estimator
    except _NeedsClassError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a saved fuzzymodels model, or is damaged: {reason}") from None
    raise InputError(
        f"{path} has format version {document['version']}; this release reads up to {VERSION}. Upgrade fuzzymodels."
    )


def _restored(document: Document, estimator_class: type[FuzzyRegressor] | None) -> Any:
    estimator, features, result = (_unfitted(document, estimator_class), _features(document), document["result"])
    predictor: Predictor = predictor_from(document)
    if predictor.terms not in (features.terms, [INTERCEPT, *features.terms]):
        raise ValueError("its coefficients do not match its inputs")
    result = Result(**result | {"stages": [Stage(**stage) for stage in result["stages"]]})
    estimator.adopt(features, predictor, result, {k: v for k, v in document["attributes"].items() if _is_extra(k)})
    if "calibration" not in document:
        return estimator
    calibrated = ConformalRegressor(estimator)
    calibrated.__dict__.update(document["calibration"], estimator_=estimator)
    return calibrated


def _features(document: Document) -> Features:
    """Both the formula that predicts and the one that would refit must consist of listed functions."""
    inputs, formula = document["inputs"], document["parameters"].get("formula")
    if formula is not None:
        parse(formula, tuple(map(str, inputs["names"])))
    if "text" not in inputs:
        return Features(**inputs)
    features = Formula(**inputs)
    features.check()
    return features


def _unfitted(document: Document, estimator_class: type[FuzzyRegressor] | None) -> Any:
    parameters, subclass = document["parameters"], document["subclass"]
    if estimator_class is not None or not subclass:
        return (estimator_class or _CLASSES[document["model"]])(**parameters)
    if document["has_own_predict"]:
        raise _NeedsClassError(
            f"{subclass} has its own predict(), and a saved file holds no code. Load it with load(path, {subclass}), "
            "or state the prediction as a Response, which is saved."
        )
    estimator = _CLASSES[document["model"]]()
    known = estimator.get_params()
    estimator.__dict__.update({name: value for name, value in parameters.items() if name in known})
    others = {name: value for name, value in parameters.items() if name not in known}
    estimator.__dict__.update(title=document["title"], _subclass=subclass, _other_parameters=others)
    estimator.extend = estimator.extend or MissingHook(f"the subclass {subclass}")
    return estimator


def _is_extra(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name not in _ADOPTED


def _require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "fit"):
        raise InputError(f"save(estimator, path) takes the estimator first, not a {type(estimator).__name__}.")
    try:
        check_is_fitted(estimator)
    except (NotFittedError, TypeError):
        raise InputError("The estimator is not fitted, so there is nothing to save.") from None
