"""A fuzzy number is stated by several crisp ones, each of which has a role."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from fuzzymodels.common.errors import unknown
from fuzzymodels.files.names import name_key
from fuzzymodels.numbers.trapezoid import Trapezoid

CENTER = "center"  # also the role of a column without a suffix
_POINTS = ("min", "core_min", CENTER, "core_max", "max")  # from left to right
_WIDTHS = ("spread", "left_spread", "right_spread", "range", "half_range")
KINDS = {
    (CENTER,): "crisp",
    (CENTER, "spread"): "symmetric triangular",
    (CENTER, "left_spread", "right_spread"): "triangular",
    ("min", CENTER, "max"): "triangular by end points",
    ("min", "max"): "interval",
    (CENTER, "range"): "interval by midpoint and range",
    (CENTER, "half_range"): "interval by midpoint and half range",
    ("core_min", "core_max", "left_spread", "right_spread"): "trapezoidal",
    ("min", "core_min", "core_max", "max"): "trapezoidal by end points",
}
ROLES = {role: role for role in _POINTS + _WIDTHS} | {
    "lower": "min",
    "upper": "max",
    "core_lower": "core_min",
    "core_upper": "core_max",
    "centre": CENTER,
    "mid": CENTER,
    "midpoint": CENTER,
}
_BY_LETTERS = {word.replace("_", ""): role for word, role in ROLES.items()}


def role_of(word: str) -> str | None:
    """Return the role that a word such as "Lower" or "core.min" names."""
    return _BY_LETTERS.get(re.sub("[_.]", "", name_key(word)))


def checked_roles(words: Iterable[str], owner: str) -> list[str]:
    roles = []
    for word in words:
        role = role_of(word)
        if role is None:
            raise unknown(f"role in {owner}:", word, ROLES)
        roles.append(role)
    return roles


def kind_of(roles: Collection[str]) -> tuple[str, ...] | None:
    """Return the key in KINDS that has just these roles."""
    return next((kind for kind in KINDS if len(kind) == len(roles) and set(kind) == set(roles)), None)


def faults(part: Mapping[str, Any]) -> Iterator[tuple[Any, str, str | None]]:
    """Yield, for each condition, where it fails, the role at fault, and the role it must not be below."""
    for role in _WIDTHS:
        if role in part:
            yield part[role] < 0, role, None
    for low, high in pairwise(role for role in _POINTS if role in part):
        yield part[high] < part[low], high, low


def trapezoid(part: Mapping[str, Any]) -> Trapezoid[Any]:
    """Return the number or the column that the roles of one kind state."""
    if "range" in part or "half_range" in part:
        half = part["half_range"] if "half_range" in part else part["range"] / 2
        return Trapezoid(part[CENTER] - half, part[CENTER] + half, 0.0, 0.0)
    low = next(part[role] for role in ("core_min", CENTER, "min") if role in part)
    high = next(part[role] for role in ("core_max", CENTER, "max") if role in part)
    if "min" in part:
        return Trapezoid(low, high, low - part["min"], part["max"] - high)
    spread = part.get("spread", 0.0)
    return Trapezoid(low, high, part.get("left_spread", spread), part.get("right_spread", spread))
