"""A summary is a fitted model as text, which also shows as HTML and exports to LaTeX and Markdown."""

from dataclasses import replace
from typing import Any

import pandas as pd

from fuzzymodels.common.tables import NumberFormat
from fuzzymodels.summary.content import Content
from fuzzymodels.summary.layouts import as_html, as_latex, as_markdown, as_plain_text


class Summary(str):
    """This text also shows as itself at a prompt. An export's `float_format` replaces that of `summary()`."""

    _content: Content

    __repr__ = str.__str__

    def to_latex(self, *, float_format: NumberFormat = None) -> str:
        """Return the equation and the table of estimates, for a document that uses amsmath and booktabs."""
        return as_latex(self._formatted(float_format))

    def to_markdown(self, *, float_format: NumberFormat = None) -> str:
        """Return the title, the equation and the table of estimates."""
        return as_markdown(self._formatted(float_format))

    def to_html(self, *, float_format: NumberFormat = None) -> str:
        """Return all that the text has, as a fragment of a page."""
        return as_html(self._formatted(float_format))

    def _repr_html_(self) -> str:
        return self.to_html()

    def _formatted(self, float_format: NumberFormat) -> Content:
        return self._content if float_format is None else replace(self._content, float_format=float_format)


def summarise(estimator: Any, intervals: pd.DataFrame | None = None, float_format: NumberFormat = None) -> Summary:
    content = Content.of(estimator, intervals, float_format)
    summary = Summary(as_plain_text(content))
    summary._content = content
    return summary
