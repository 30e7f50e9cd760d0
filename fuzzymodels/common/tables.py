"""The exports of these tables of results keep users' text as text."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import pandas as pd
from pandas.api.types import is_numeric_dtype

from fuzzymodels.common.errors import InputError

NumberFormat = str | Callable[[float], str] | None

# pdfLaTeX has Greek letters only as mathematics, and none that looks like a Latin one.
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA") for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX = {
    **{letter: rf"\ensuremath{{\{name.lower()}}}" for letter, name in _GREEK.items()},
    **{letter: rf"\ensuremath{{\{_GREEK[letter.lower()].title()}}}" for letter in "ΓΔΘΛΞΠΣΦΨΩ"},
    "≤": r"\ensuremath{\le}",
    "≥": r"\ensuremath{\ge}",
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*`"},  # A row may not begin with [ or *.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    "\r": " ",
}
_LAYOUT_OPTIONS = {"index", "index_names", "columns", "header", "formatters", "bold_rows", "sparsify"}  # of to_latex
FORMULA_START = r"(?='*\s*[=+\-@]|'*[\t\r])"


def number(value: float) -> str:
    """Write four decimals, as the papers print them, where that keeps at least three digits."""
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e7 else f"{value:.5g}"


def formatter(float_format: NumberFormat, default: Callable[[float], str] = number) -> Callable[[float], str]:
    """Return the function that writes numbers in a format, which may be stated in any of the usual ways."""
    if float_format is None:
        return default
    if callable(float_format):
        return float_format
    if isinstance(float_format, str):
        ways: list[Callable[[float], str]] = [float_format.format]
        if "{" not in float_format:
            ways = [lambda value: format(value, float_format), float_format.__mod__]
        for way in ways:
            with suppress(ValueError, TypeError, LookupError, AttributeError):
                way(1.0)
                return way
    raise InputError(f"The number format {float_format!r} is not like '.2f', '%.2f' or '{{:.2f}}', nor a function.")


def cell_text(value: float, shown: Callable[[float], str]) -> str:
    """A missing number leaves its cell empty."""
    return "" if math.isnan(value) else shown(value)


class Remark(str):
    """A summary writes this text's floats in its `float_format`, as in Remark("h = ", 0.25). Remarks may nest."""

    pieces: tuple[str | float, ...]
    default: NumberFormat

    def __new__(cls, *pieces: str | float, default: NumberFormat = None) -> Self:
        shown = formatter(default)
        remark = super().__new__(cls, "".join(each if isinstance(each, str) else shown(each) for each in pieces))
        remark.pieces, remark.default = pieces, default
        return remark

    @classmethod
    def listing(cls, pieces: Iterable[str | float], separator: str = ", ") -> Self:
        return cls(*[each for piece in pieces for each in (separator, piece)][1:])


def written(text: str, float_format: NumberFormat, escape: Callable[[str], str] = str) -> str:
    """Return the text, with a remark's numbers in this format. `escape` changes all but those numbers."""
    if not isinstance(text, Remark):
        return escape(text)
    shown = formatter(float_format, formatter(text.default))
    pieces = (written(each, float_format, escape) if isinstance(each, str) else shown(each) for each in text.pieces)
    return "".join(pieces)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_LATEX)))  # Two hyphens would make a dash.


def latex_percent(text: str) -> str:
    """A number format may write LaTeX of its own, but a bare percent sign would hide the rest of the line."""
    return re.sub(r"(?<!\\)%", r"\\%", text)


def markdown_text(text: str) -> str:
    # An underscore inside a word is no markup.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"[\r\n]+", " ", text))


def without_mathjax(html: str) -> str:
    r"""A notebook would typeset what stands between dollar signs, or between \( and \).

    Not every one heeds the classes against that, but none pairs such signs across elements.
    """
    apart = re.sub(r"[$\\](?![^<>]*>)", r"<span>\g<0></span>", html)
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{apart}\n</div>\n'


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    return re.sub("^" + FORMULA_START, "'", text)


def _labels_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas would give the index's names a header row of their own. An outer label stands in its first row only."""
    labels = frame.index.to_frame(index=False).astype(object)
    is_repeat = labels.eq(labels.shift()).cummin(axis=1)
    is_repeat.iloc[:, -1] = False
    return pd.concat([labels.mask(is_repeat, ""), frame.reset_index(drop=True)], axis=1)


def escaped(frame: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    """Return a plain frame in which `escape` has changed every piece of text: names, labels and cells."""

    def text(value: Any) -> Any:
        return escape(value) if isinstance(value, str) else value

    plain = pd.DataFrame(frame).copy()
    for position, dtype in enumerate(plain.dtypes):
        if not is_numeric_dtype(dtype):
            plain.isetitem(position, plain.iloc[:, position].astype(object).map(text))
    if not is_numeric_dtype(plain.index):
        plain = plain.rename(index=text)
    names = {
        "index": [text(name) for name in frame.index.names],
        "columns": [text(name) for name in frame.columns.names],
    }
    return plain.rename(columns=text).rename_axis(**names)


class ResultTable(pd.DataFrame):  # type: ignore[misc]
    """The exports of this DataFrame take a number format, and escape text by default."""

    @property
    def _constructor(self) -> type["ResultTable"]:
        return ResultTable

    def to_latex(
        self, buf: Any = None, *, escape: bool = True, float_format: NumberFormat = None, **options: Any
    ) -> Any:
        frame = escaped(self, latex_text) if escape else pd.DataFrame(self)
        shown = formatter(float_format)
        defaults = {"float_format": lambda value: latex_percent(shown(value)), "na_rep": "--", "multirow": False}
        if all(frame.index.names) and frame.columns.nlevels == 1 and _LAYOUT_OPTIONS.isdisjoint(options):
            frame = _labels_as_columns(frame)
            defaults["index"] = False
        return frame.to_latex(buf, **defaults | options)

    def to_markdown(self, buf: Any = None, *, float_format: NumberFormat = None, **options: Any) -> Any:
        """tabulate's `floatfmt` is another name for `float_format`."""
        shown = formatter(options.pop("floatfmt", float_format))
        frame = escaped(self, markdown_text)
        sides = ["right" if is_numeric_dtype(dtype) else "left" for dtype in frame.dtypes]
        frame = frame.map(lambda value: cell_text(value, shown) if isinstance(value, float) else value)
        if options.pop("index", True):
            sides = ["left"] * frame.index.nlevels + sides
            frame = frame.reset_index(allow_duplicates=True, names=[name or "" for name in frame.index.names])
        defaults = {"index": False, "disable_numparse": True, "colalign": sides if len(frame) else None}
        return frame.to_markdown(buf, **defaults | options)

    def to_html(self, buf: Any = None, *, float_format: NumberFormat = None, **options: Any) -> Any:
        return super().to_html(buf, **{"float_format": formatter(float_format), "na_rep": ""} | options)

    def _repr_html_(self) -> str | None:
        """Show the table as pandas' options ask, but with no text cut short."""
        if not pd.get_option("display.notebook_repr_html"):
            return None
        asked = {name: pd.get_option(f"display.{name}") for name in ("float_format", "max_rows", "show_dimensions")}
        html = self.to_html(border=0, **asked)
        # A wide table scrolls. Without this, it would first squeeze its texts into tall columns.
        return without_mathjax(re.sub(r"<t[dh]\b", r'\g<0> style="white-space: nowrap"', html))

    def to_csv(self, path_or_buf: Any = None, *, float_format: NumberFormat = None, **options: Any) -> Any:
        shown = None if float_format is None else formatter(float_format)  # The default keeps every digit.
        return escaped(self, spreadsheet_text).to_csv(path_or_buf, float_format=shown, **options)
