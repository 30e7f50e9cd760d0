"""A saved forecaster holds its settings, its last observations, and a whole saved model for each step."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import pandas as pd
from pandas.tseries.frequencies import to_offset
from sklearn.base import clone

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.json_values import decode, encode
from fuzzymodels.files.migrations import Document
from fuzzymodels.forecasting.forecaster import Forecaster
from fuzzymodels.forecasting.lags import Lags
from fuzzymodels.forecasting.timeline import Spacing
from fuzzymodels.numbers.construct import trapezoidal

_PLAIN_ATTRIBUTES = ("inputs_", "has_fuzzy_lags_", "n_periods_")


def forecaster_document(forecaster: Forecaster, document_of: Callable[[Any], Document]) -> Document:
    """Return the forecaster as JSON values. `document_of` does that for one estimator."""
    if type(forecaster) is not Forecaster:
        raise InputError(f"A saved file holds no code, so keep a {type(forecaster).__name__} with joblib.")
    recent, lags = forecaster.recent_, forecaster.lags_
    own = {
        "lags": [*range(1, lags.recent + 1), *lags.seasonal] if lags.seasonal else lags.recent,
        "differences": lags.differences,
        "consecutive": forecaster.consecutive,
        "spacing": _spacing_data(forecaster.spacing_.step),
        "name": recent.name,
        "values": [part.tolist() for part in recent.array.parts],
        "labels": recent.index.tolist(),
        "labels_name": recent.index.name,
        "time_zone": _zone_name(getattr(recent.index, "tz", None)),
        "attributes": {name: getattr(forecaster, name) for name in _PLAIN_ATTRIBUTES},
    }
    document = {"forecaster": encode(own), "steps": list(map(document_of, forecaster.estimators_))}
    return document | {"checksum": _checksum(document)}


def forecaster_from(document: Document, estimator_from: Callable[[Document], Any]) -> Forecaster:
    if document["checksum"] != _checksum(document):
        raise ValueError("its checksum does not match")
    own = json.loads(json.dumps(document["forecaster"]), object_hook=decode)
    estimators = list(map(estimator_from, document["steps"]))
    forecaster = Forecaster(
        clone(estimators[0]), own["lags"], len(estimators), own["differences"], consecutive=own["consecutive"]
    )
    if own["time_zone"] is None:
        labels = pd.Index(own["labels"])
    else:
        labels = pd.to_datetime(own["labels"], utc=True).tz_convert(own["time_zone"])
    forecaster.estimators_ = estimators
    forecaster.lags_ = Lags.of(own["lags"], own["differences"])
    forecaster.spacing_ = Spacing(_step_from(own["spacing"]))
    forecaster.recent_ = pd.Series(trapezoidal(*own["values"]), labels.rename(own["labels_name"]), name=own["name"])
    for name in _PLAIN_ATTRIBUTES:
        setattr(forecaster, name, own["attributes"][name])
    return forecaster


def _checksum(document: Document) -> str:
    """The sum covers the forecaster's own data, and the order of the steps, each of which has its own sum."""
    covered = [document["forecaster"], [step["checksum"] for step in document["steps"]]]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def _spacing_data(step: Any) -> Any:
    """Return a whole number, pandas' name for a frequency, or the arguments of a DateOffset."""
    if isinstance(step, int):
        return step
    if type(step) is pd.DateOffset:
        return {"n": step.n, **step.kwds}
    if to_offset(step.freqstr) != step:
        raise InputError(
            f"A saved file cannot hold the calendar of the frequency {step.freqstr!r}. Keep the forecaster with "
            "joblib, or fit it with consecutive=True to an index without a freq."
        )
    return step.freqstr


def _step_from(data: Any) -> Any:
    if isinstance(data, dict):
        return pd.DateOffset(**data)
    return to_offset(data) if isinstance(data, str) else data


def _zone_name(zone: Any) -> str | None:
    if zone is None:
        return None
    try:
        pd.Timestamp(0, tz=str(zone))
    except (LookupError, ValueError):
        raise InputError(f"The time zone {zone} has no name to save. Use one such as 'Europe/Oslo'.") from None
    return str(zone)
