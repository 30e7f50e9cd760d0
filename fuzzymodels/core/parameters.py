"""This module has an estimator's parameters: its annotated class attributes, and those of its bases."""

import inspect
from dataclasses import dataclass, field
from functools import cache
from typing import Any, dataclass_transform

from sklearn.base import BaseEstimator


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Parameterised(BaseEstimator):  # type: ignore[misc]
    """A subclass adds a parameter with one line, such as `price: float = 4.0`, and gets its `__init__`.

    It may instead write `__init__(self, price=4.0, **inherited)` and pass those on.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls) or not inspect.get_annotations(cls):
            return
        owner = next(base for base in cls.__mro__[1:] if "__init__" in vars(base))
        if owner is not object and "__dataclass_fields__" not in vars(owner):
            if _fields(dataclass(eq=False, repr=False, init=False)(cls)) > _fields(owner):
                raise TypeError(f"{owner.__name__} has an __init__ of its own, so {cls.__name__} needs one too.")
            return
        dataclass(eq=False, repr=False)(cls)

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        names = set()
        for base in cls.__mro__[:-1]:
            if "__init__" in vars(base):
                parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
                names |= {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
                if not any(p.kind is p.VAR_KEYWORD for p in parameters):
                    break
        return sorted(names)


def _fields(cls: type) -> set[str]:
    return set(getattr(cls, "__dataclass_fields__", ()))
