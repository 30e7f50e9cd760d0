"""Tables of results whose exports keep users' text as text."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*`"},  # a row may not begin with [ or *
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    "\r": " ",
}
FORMULA_START = r"(?='*\s*[=+\-@]|'*[\t\r])"


def number(value: float) -> str:
    """Four decimals, as the papers print them, where that keeps at least three digits."""
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e7 else f"{value:.5g}"


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def markdown_text(text: str) -> str:
    # An underscore inside a word is no markup.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"[\r\n]+", " ", text))


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    return re.sub("^" + FORMULA_START, "'", text)


def escaped(frame: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    """A plain frame in which `escape` has changed every piece of text: names, labels and cells."""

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
    """A DataFrame whose `to_latex`, `to_markdown` and `to_csv` escape text by default."""

    @property
    def _constructor(self) -> type["ResultTable"]:
        return ResultTable

    def to_latex(self, buf: Any = None, *, escape: bool = True, **options: Any) -> Any:
        frame = escaped(self, latex_text) if escape else pd.DataFrame(self)
        return frame.to_latex(buf, **{"float_format": number, "na_rep": "--", "multirow": False, **options})

    def to_markdown(self, buf: Any = None, **options: Any) -> Any:
        frame = escaped(self, markdown_text).map(lambda v: ("" if v != v else number(v)) if isinstance(v, float) else v)
        if options.pop("index", True):
            frame = frame.reset_index(allow_duplicates=True, names=[name or "" for name in frame.index.names])
        return frame.to_markdown(buf, **{"index": False, "disable_numparse": True, **options})

    def to_csv(self, path_or_buf: Any = None, **options: Any) -> Any:
        return escaped(self, spreadsheet_text).to_csv(path_or_buf, **options)
