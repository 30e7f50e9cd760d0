"""This module draws the picture of `fit --plot`."""

from pathlib import Path
from typing import Any

import fuzzymodels as fm
from fuzzymodels.cli.data import Training
from fuzzymodels.common.errors import unknown
from fuzzymodels.files.atomic import replacing


def blank_figure(path: str) -> Any:
    """Make the figure before the fit, so that a wrong suffix costs no wait."""
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    formats = figure.canvas.get_supported_filetypes()
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in formats:
        raise unknown("picture format", suffix, formats)
    return figure


def draw(figure: Any, estimator: Any, data: Training, path: str) -> None:
    has_level = hasattr(estimator, "h_")
    has_estimates = hasattr(estimator, "response_")
    panels = sum([True, has_estimates, has_level])
    figure.set_size_inches(4.6 * panels, 4.2)
    axes = figure.subplots(1, panels, squeeze=False)[0]
    is_line = data.X.shape[1] == 1 and data.X.dtypes.iloc[0].kind == "f"
    (fm.plot_band if is_line else fm.plot_observed)(estimator, data.X, data.y, axes[0])
    if has_estimates:
        fm.plot_coefficients(estimator, axes[1])
    if has_level:
        fm.plot_credibility(estimator, data.X, data.y, axes[2], sample_weight=data.weights)
    write_figure(figure, path)


def write_figure(figure: Any, path: str) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)
