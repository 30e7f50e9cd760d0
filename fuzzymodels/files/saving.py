"""Fitted models as versioned JSON, which loads without running code. docs/saving.md describes the format."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import fuzzymodels
from fuzzymodels.analysis.conformal import ConformalRegressor
from fuzzymodels.common.catalog import MODELS
from fuzzymodels.common.errors import InputError
from fuzzymodels.core import BandRegressor, FuzzyRegressor, LinearRegressor
from fuzzymodels.core.capabilities import refusal
from fuzzymodels.core.estimator import Estimator
from fuzzymodels.core.wrapper import Wrapper, unwrapped
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import Features, MappedFeatures
from fuzzymodels.data.kernels import KernelMap
from fuzzymodels.data.sample import INTERCEPT
from fuzzymodels.data.syntax import parse
from fuzzymodels.files.atomic import FilePath, replacing
from fuzzymodels.files.json_values import MissingHook, decode, encode
from fuzzymodels.files.migrations import MIGRATIONS, Document, checksum
from fuzzymodels.files.saved_forecaster import forecaster_document, forecaster_from
from fuzzymodels.files.schema import validator
from fuzzymodels.responses.predictors import Predictor, predictor_from
from fuzzymodels.solvers.result import Result, Stage

FORMAT, VERSION = "fuzzymodels", 3
_HEAD: Document = {"format": FORMAT, "version": VERSION, "written_by": fuzzymodels.__version__}


class _SavedWrapper(Wrapper):
    """This stands for a user's wrapper whose class was not given. It predicts, but cannot refit."""

    estimator: Any = None

    def final_fit(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        return MissingHook(f"the wrapper {self.title}")(None)


_BASES: dict[str, Any] = {"linear": LinearRegressor, "band": BandRegressor, "fuzzy": FuzzyRegressor}
_BASES |= {"conformal": ConformalRegressor, "wrapper": _SavedWrapper}
_BASES |= {"robust": fuzzymodels.RobustRegressor, "link": fuzzymodels.LinkRegressor}
_CLASSES = {name: getattr(fuzzymodels, kind) for name, kind in MODELS.items()} | _BASES
_NAMES = {kind: name for name, kind in _CLASSES.items()} | {Wrapper: "wrapper"}
_ADOPTED = (
    "features_",
    "n_features_in_",
    "feature_names_in_",
    "response_",
    "terms_",
    "parts_",
    "result_",
    "objective_",
    "estimator_",
)
Classes = type[Estimator] | Sequence[type[Estimator]] | None


class _NeedsClassError(InputError):
    """The file is sound, but holds too little to predict."""


def save(estimator: Any, path: FilePath) -> None:
    """Save a fitted estimator, with any wrappers around it. Hooks and subclasses are recorded by name only."""
    _require_fitted(estimator)
    is_forecaster = hasattr(estimator, "forecast")
    document = _HEAD | forecaster_document(estimator, _document) if is_forecaster else _document(estimator)
    text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def _document(estimator: Any) -> Document:
    estimator, wrappers = unwrapped(estimator)
    if getattr(estimator, "lacks", ""):
        raise refusal(estimator, "save")
    if not hasattr(estimator, "response_"):
        raise InputError(
            f"Only fuzzy estimators can be saved, not a {type(estimator).__name__}. They encode "
            "columns of the dtype 'category' themselves; keep a whole pipeline with joblib."
        )
    features, kernel = estimator.features_, {}
    if isinstance(features, MappedFeatures) and isinstance(features.function, KernelMap):
        kernel = {"kernel": features.function.as_data()}
        features = features.source
    if isinstance(features, MappedFeatures):
        raise InputError(
            f"{type(estimator).__name__} makes its terms with a function of its own, and a saved file holds no code. "
            "State them as a formula, or keep the estimator with joblib."
        )
    document: Document = (
        _HEAD | _described(estimator) | {"inputs": vars(features) | kernel, **estimator.response_.as_data()}
    )
    document["wrappers"] = list(map(_described, wrappers))
    encoded: Document = encode(document)
    return encoded | {"checksum": checksum(encoded)}


def _described(estimator: Any) -> Document:
    """Describe one estimator or wrapper, without what it holds or predicts with."""
    kind = type(estimator)
    ours: Any = next(base for base in kind.__mro__ if base in _NAMES)
    parameters = getattr(estimator, "_other_parameters", {}) | estimator.get_params(deep=False)
    if isinstance(estimator, Wrapper) and "estimator" in parameters:
        parameters["estimator"] = _other_settings(parameters["estimator"], estimator.estimator_)
    described = {
        "model": _NAMES[ours],
        "subclass": getattr(estimator, "_subclass", None if kind is ours else kind.__name__),
        "has_own_predict": any(
            getattr(kind, name, None) is not getattr(ours, name, None) for name in ("predict", "output")
        ),
        "title": estimator.title,
        "parameters": parameters,
        "attributes": {name: value for name, value in vars(estimator).items() if _is_extra(name)},
    }
    if result := vars(estimator).get("result_"):
        described["result"] = vars(result) | {"stages": [asdict(stage) for stage in result.stages]}
    return described


def _other_settings(given: Any, final: Any) -> Document | None:
    """Return the parameters in which a wrapper's `estimator` differs from its final one, or None for another class."""
    if type(given) is not type(final):
        return None
    own, finals = given.get_params(deep=False), final.get_params(deep=False)
    return {name: value for name, value in own.items() if name != "estimator" and encode(value) != encode(finals[name])}


def load(path: FilePath, estimator_class: Classes = None) -> Any:
    """Return the saved estimator. One of a subclass loads as its base, unless `estimator_class` names the subclass.

    For a wrapper of your own around an estimator of your own, `estimator_class` may be a list of both.
    """
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != FORMAT:
            raise ValueError("it has another format")
        if not document["version"] > VERSION:
            if "forecaster" in document:
                return forecaster_from(document, lambda step: _estimator(step, estimator_class))
            return _estimator(document, estimator_class)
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


def _estimator(document: Document, estimator_class: Classes) -> Any:
    while document["version"] in MIGRATIONS:
        document = MIGRATIONS[document["version"]](document)
    validator()(document)
    estimator = _restored(json.loads(json.dumps(document), object_hook=decode), estimator_class)
    if document["version"] != VERSION or document["checksum"] != checksum(document):
        raise ValueError("its checksum does not match")
    return estimator


def _restored(document: Document, estimator_class: Classes) -> Any:
    classes = [estimator_class] if isinstance(estimator_class, type) else list(estimator_class or ())
    own = next((kind for kind in classes if not issubclass(kind, Wrapper)), None)
    estimator, features = _unfitted(document, own), _features(document)
    predictor: Predictor = predictor_from(document)
    if predictor.terms not in (features.terms, [INTERCEPT, *features.terms]):
        raise ValueError("its coefficients do not match its inputs")
    estimator.adopt(features, predictor, _result(document), _attributes(document))
    wrapper_classes = [kind for kind in classes if issubclass(kind, Wrapper)]
    for described in document["wrappers"]:
        named = (kind for kind in wrapper_classes if kind.__name__ == described["subclass"])
        is_only_one = len(wrapper_classes) == len(document["wrappers"]) == 1
        estimator = _wrapped(estimator, described, wrapper_classes[0] if is_only_one else next(named, None))
    return estimator


def _wrapped(inner: Any, described: Document, kind: type[Estimator] | None) -> Any:
    parameters = dict(described["parameters"])
    if parameters.get("estimator") is not None:
        parameters["estimator"] = clone(inner).set_params(**parameters["estimator"])
    wrapper = _unfitted(described | {"parameters": parameters}, kind)
    if not isinstance(wrapper, Wrapper):
        raise ValueError(f"{described['model']} is no wrapper")
    wrapper.__dict__.update(_attributes(described), estimator_=inner)
    if "result" in described:
        wrapper.result_ = _result(described)
        wrapper.objective_ = wrapper.result_.objective
    return wrapper


def _result(described: Document) -> Result:
    result = described["result"]
    return Result(**result | {"stages": [Stage(**stage) for stage in result["stages"]]})


def _attributes(described: Document) -> dict[str, Any]:
    return {name: value for name, value in described["attributes"].items() if _is_extra(name)}


def _features(document: Document) -> Features:
    """Both the formula that predicts and the one that would refit must consist of listed functions."""
    inputs, formula = document["inputs"], document["parameters"].get("formula")
    if "kernel" in inputs:
        source = {name: value for name, value in inputs.items() if name != "kernel"}
        return KernelMap.from_data(inputs["kernel"]).applied_to(_features(document | {"inputs": source}))
    if formula is not None:
        parse(formula, tuple(map(str, inputs["names"])))
    if "text" not in inputs:
        return Features(**inputs)
    features = Formula(**inputs)
    features.check()
    return features


def _unfitted(document: Document, estimator_class: type[Estimator] | None) -> Any:
    parameters, subclass = document["parameters"], document["subclass"]
    if estimator_class is not None or not subclass:
        return (estimator_class or _CLASSES[document["model"]])(**parameters)
    if document["has_own_predict"]:
        raise _NeedsClassError(
            f"{subclass} has its own predict() or output(), and a saved file holds no code. Load it with "
            f"load(path, {subclass}), or state the prediction as a Response, which is saved."
        )
    base = _CLASSES[document["model"]]
    known = base._get_param_names()
    estimator = base(**{name: value for name, value in parameters.items() if name in known})
    others = {name: value for name, value in parameters.items() if name not in known}
    estimator.__dict__.update(title=document["title"], _subclass=subclass, _other_parameters=others)
    if "extend" in known:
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
