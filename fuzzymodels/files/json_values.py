"""Python values as strict JSON. What JSON lacks is written as {"$tag": content}."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.metrics import Total
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.response import Response


@dataclass(frozen=True)
class MissingHook:
    """Stands for code that a saved model names but does not hold."""

    name: str

    def __call__(self, model: Any) -> NoReturn:
        raise InputError(
            f"This model was fitted with {self.name}, and a saved file holds no code. Supply it again with "
            "set_params(constraints=...), set_params(extend=...) or load(path, estimator_class=...) to refit."
        )


def encode(value: Any) -> Any:
    if isinstance(value, Total):
        return {"$total": [encode(float(value)), value.left_out]}
    if isinstance(value, np.ndarray):
        return {"$array": encode(value.tolist())}
    if isinstance(value, np.generic):
        return encode(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        items = [encode(item) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$pairs": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, Distance):
        return {"$distance": encode(list(astuple(value)))}
    if isinstance(value, datetime.date):
        return {"$time" if isinstance(value, datetime.datetime) else "$date": value.isoformat()}
    if isinstance(value, pd.Interval):
        return {"$interval": encode([value.left, value.right, value.closed])}
    if isinstance(value, pd.Period):
        return {"$period": [str(value), value.freqstr]}
    if isinstance(value, pd.Timedelta):
        return {"$duration": value.isoformat()}
    if isinstance(value, PathLike):
        return {"$path": fspath(value)}
    if callable(value) or isinstance(value, Response):
        return {
            "$hook": value.name if isinstance(value, MissingHook) else getattr(value, "__name__", type(value).__name__)
        }
    raise InputError(f"A saved model cannot hold {value!r}, a {type(value).__name__}.")


def decode(value: dict[str, Any]) -> Any:
    """The `object_hook` that reverses `encode`."""
    tag = next(iter(value), "")
    return _DECODERS[tag](value[tag]) if tag.startswith("$") else value


_DECODERS: dict[str, Any] = {
    "$total": lambda pair: Total.of(*pair),
    "$array": np.array,
    "$float": float,
    "$tuple": tuple,
    "$pairs": dict,
    "$distance": lambda constants: Distance(*constants),
    "$time": pd.Timestamp,
    "$date": datetime.date.fromisoformat,
    "$interval": lambda parts: pd.Interval(*parts),
    "$period": lambda parts: pd.Period(*parts),
    "$duration": pd.Timedelta,
    "$path": Path,
    "$hook": MissingHook,
}
