"""This module tells which cells are units of measurement. It only has to tell a row of units from a row of names."""

import re
import unicodedata

_PREFIX = "[GMkhdcmμunp]?"
_METRIC = "m|g|s|A|K|mol|M|N|Pa|J|W|Wh|V|Hz|Ω|[Oo]hm|F|S|T|[lL]|t|bar|cal|eV|Nm|B|Bq|Sv|Gy"
_OTHER = (
    r"%|‰|[$€£¥]|USD|EUR|GBP|CHF|JPY|CNY|°\s?[CFK]?|deg\s?[CF]?|C|rad|sec|min|h|hrs?|hours|d|days|weeks|months|yrs?|years"
    "|in|ft|yd|mi|mph|lbs?|oz|gal|psi|ksi|atm|mmHg|ha|rpm|pp[mb]|dB|pcs|hp"
)
_FACTOR = rf"(?:{_PREFIX}(?:{_METRIC})|{_OTHER})(?:\^?[-\u2212]?\d)?"
_UNIT = re.compile(rf"\[[^\]]*\]|\([^)]*\)|(?:1/|1000\s?)?{_FACTOR}(?:[/·*. ]{_FACTOR})*")
NO_UNIT = ("", "-", "\u2013", "\u2014")


def is_unit(cell: str) -> bool:
    """Tell whether the cell is a common symbol, a product or quotient of such, or anything in brackets."""
    return _UNIT.fullmatch(unicodedata.normalize("NFKC", cell)) is not None
