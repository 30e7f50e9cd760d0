"""What the user has said about a file is one value that JSON can hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.files.names import name_key

Names = str | Iterable[str]
EVERY_VARIABLE = ""  # the key in `tuples` and `linguistic` for the variables that have no entry of their own
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "NULL", "null", "None", "<NA>")
DECIMAL_MARKS = (".", ",")
# These only make sense together, so giving one sets the remembered others aside.
_RELATED = ({"header", "names", "units"}, {"decimal", "thousands"})


@dataclass(frozen=True)
class ReadOptions:
    """These are the options of `read_table` in their long forms: lists of names, and each term as its four parts."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    separator: str | None = None
    header: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    units: bool = False
    decimal: str | None = None
    thousands: str | None = None
    missing: list[str] | None = None
    drop_missing: bool = False
    label: str | None = None
    ignore: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    crisp: list[str] = field(default_factory=list)
    groups: dict[str, dict[str, str]] = field(default_factory=dict)
    tuples: dict[str, list[str]] = field(default_factory=dict)
    linguistic: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.decimal is not None and (self.decimal not in DECIMAL_MARKS or self.decimal == self.thousands):
            raise InputError(f"The decimal mark must be '.' or ',' and differ from thousands, not {self.decimal!r}.")
        if self.thousands is not None and (len(self.thousands) != 1 or self.thousands.isalnum()):
            raise InputError(f"The thousands mark must be one sign, such as ',' or ' ', not {self.thousands!r}.")

    @classmethod
    def of(cls, given: Mapping[str, Any], remembered: Mapping[str, Any] | None = None) -> "ReadOptions":
        """Return the options in `given`, and for the others those that `as_json` gave for an earlier file."""
        set_aside = {name for related in _RELATED if related & given.keys() for name in related}
        kept = {name: value for name, value in (remembered or {}).items() if name not in set_aside}
        known = [option.name for option in fields(cls)]
        for name in kept:
            if name not in known:
                raise unknown("read option", name, known)
        return cls(**kept | dict(given))

    def as_json(self) -> dict[str, Any]:
        """Return the options that differ from the defaults."""
        defaults = vars(ReadOptions())
        return {name: getattr(self, name) for name in defaults if getattr(self, name) != defaults[name]}

    @cached_property
    def linguistic_keys(self) -> frozenset[str]:
        return frozenset(name_key(term) for scale in self.linguistic.values() for term in scale)

    @cached_property
    def missing_marks(self) -> frozenset[str]:
        """These cells stand for no value. A linguistic term such as "none" is a value."""
        marks = MISSING if self.missing is None else self.missing
        return frozenset(mark for mark in marks if name_key(mark) not in self.linguistic_keys) | {""}


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
