"""This plot shows a band's credibility against its level h."""

from typing import Any

import numpy as np

from fuzzymodels import metrics
from fuzzymodels.common.errors import InfeasibleError
from fuzzymodels.common.pipelines import final_step
from fuzzymodels.core.capabilities import capability
from fuzzymodels.plots.marks import ACCENT, DATA, FIT, axes, legend
from fuzzymodels.plots.pipelines import final_inputs

_LEVELS = np.arange(40) / 40  # The search for the maximum has solved these already.
_SAME_LEVEL = 1e-4  # The legend shows no smaller difference.


def plot_credibility(estimator: Any, X: Any, y: Any, ax: Any = None, *, sample_weight: Any = None) -> Any:
    """Draw the total credibility against h, and mark its maximum and a fitted estimator's own h."""
    final = final_step(estimator)
    fits = capability(final, "fits_by_level", "plot_credibility")(final_inputs(estimator, X, y), y, sample_weight)

    def credibility(h: float) -> float:
        try:
            return float(fits.statistics(h, (metrics.credibility,))["credibility"])
        except InfeasibleError:
            return np.nan

    best = fits.most_credible()
    own = getattr(final, "h_", None)
    if own is not None and abs(own - best) <= _SAME_LEVEL:
        marks = [(own, "o", ACCENT, "maximum, and this fit")]
    else:
        marks = [(best, "o", ACCENT, "maximum")]
        if own is not None:
            marks.append((own, "s", "white", "this fit"))
    ax = axes(ax)
    levels = np.union1d(_LEVELS, [h for h, *_ in marks]).tolist()
    ax.plot(levels, [credibility(h) for h in levels], color=FIT, label="credibility")
    for h, marker, color, label in marks:
        if np.isfinite(value := credibility(h)):
            ax.plot(h, value, marker, color=color, markeredgecolor=DATA, markersize=7, label=f"{label}: h = {h:.4g}")
    ax.set(xlabel="h", ylabel="credibility", xlim=(-0.02, 1.02))
    legend(ax)
    return ax
