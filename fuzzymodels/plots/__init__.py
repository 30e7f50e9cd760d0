"""Each plot draws on `ax`, or on a new figure, and returns the axes. See docs/reporting.md."""

from fuzzymodels.plots.agreement import plot_observed
from fuzzymodels.plots.credibility import plot_credibility
from fuzzymodels.plots.effects import plot_band, plot_effect
from fuzzymodels.plots.memberships import plot_coefficients, plot_membership
from fuzzymodels.plots.series import plot_series

__all__ = [
    "plot_band",
    "plot_coefficients",
    "plot_credibility",
    "plot_effect",
    "plot_membership",
    "plot_observed",
    "plot_series",
]
