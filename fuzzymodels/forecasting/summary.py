"""A forecaster's summary is its settings, and then the summary of each step."""

import html
from collections.abc import Callable
from typing import Any

from fuzzymodels.common.tables import NumberFormat, latex_text, markdown_text, without_mathjax
from fuzzymodels.forecasting.timeline import shown
from fuzzymodels.summary import Summary


class ForecastSummary(Summary):
    """This text exports as an estimator's summary does. Its blocks are paragraphs, and the steps' summaries."""

    _blocks: list[str]

    @classmethod
    def of(cls, forecaster: Any, float_format: NumberFormat) -> "ForecastSummary":
        blocks = [_settings(forecaster)]
        for step, fitted in enumerate(forecaster.estimators_, 1):
            blocks.append(f"Step {step} of {len(forecaster.estimators_)}")
            blocks.append(fitted.summary(float_format=float_format) if hasattr(fitted, "summary") else repr(fitted))
        summary = cls("\n\n".join(blocks))
        summary._blocks = blocks
        return summary

    def to_latex(self, *, float_format: NumberFormat = None) -> str:
        return self._exported("to_latex", latex_text, float_format)

    def to_markdown(self, *, float_format: NumberFormat = None) -> str:
        return self._exported("to_markdown", markdown_text, float_format)

    def to_html(self, *, float_format: NumberFormat = None) -> str:
        return self._exported("to_html", lambda text: without_mathjax(f"<p>{html.escape(text)}</p>"), float_format)

    def _exported(self, method: str, paragraph: Callable[[str], str], float_format: NumberFormat) -> str:
        texts = [
            getattr(block, method)(float_format=float_format) if isinstance(block, Summary) else paragraph(block)
            for block in self._blocks
        ]
        return "\n\n".join(text.rstrip() for text in texts) + "\n"


def _settings(forecaster: Any) -> str:
    recent = forecaster.recent_
    inputs = ", ".join(map(str, [*forecaster.lags_.names, *forecaster.inputs_]))
    sentences = [
        f"These forecasts of {recent.name} rest on {forecaster.n_periods_} periods up to {shown(recent.index[-1])}.",
        f"The inputs are {inputs}.",
    ]
    if forecaster.lags_.differences:
        sentences.append("The target and the lags are changes from an earlier centre.")
    if recent.array.area.any() and not forecaster.has_fuzzy_lags_:
        sentences.append("The estimator takes crisp inputs, so the lags are centres.")
    return "\n".join(sentences)
