"""These functions tidy and compare the text of names and labels."""

import re
import unicodedata
from typing import Any

from fuzzymodels.common.tables import FORMULA_START

_FORMULA_GUARD = re.compile("^'" + FORMULA_START)
_SPACING = re.compile(r"[\s_]+")
_LETTERS = 26


def plain_text(text: str) -> str:
    """Remove stray spaces, and the apostrophe that guards formulas in files that we wrote."""
    return _FORMULA_GUARD.sub("", " ".join(unicodedata.normalize("NFC", text).split()))


def name_key(name: Any) -> str:
    """Names match whatever their letter case and spacing."""
    return _SPACING.sub("_", unicodedata.normalize("NFC", str(name)).strip().casefold())


def column_letters(column: int) -> str:
    """Return a spreadsheet's name for a column that is counted from 0."""
    before, last = divmod(column, _LETTERS)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)
