"""This package has what a method is written with: the bases that it extends, and the names that its steps take and
give.

The files in `models/` reach the engine and the solvers through these names alone, as a user's own method does.
"""

from fuzzymodels.core.bases import BandRegressor, CoveringRegressor, LinearRegressor
from fuzzymodels.core.capabilities import capability, refusal
from fuzzymodels.core.estimator import Details, Estimator
from fuzzymodels.core.level_choice import HIGHEST_H, LevelChoice
from fuzzymodels.core.regressor import BAND_CRITERIA, FuzzyRegressor
from fuzzymodels.core.weakest import WeakestRegressor
from fuzzymodels.core.wrapper import Wrapper, unwrapped
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import (
    Declaration,
    Model,
    band_cut,
    band_width,
    fitted,
    fuzzy_input,
    fuzzy_terms,
    observed,
    pure,
    total,
)
from fuzzymodels.engine.fit import Fit, fit_at
from fuzzymodels.expressions.extremes import maximum, minimum
from fuzzymodels.search.levels import Levels
from fuzzymodels.search.levels_on_scale import LevelsOnScale
from fuzzymodels.search.optimum import best_centers, optimum
from fuzzymodels.search.robust import ROBUST_LOSSES, Reweighting, Trial
from fuzzymodels.solvers.dispatch import Solvers

__all__ = [
    "BAND_CRITERIA",
    "HIGHEST_H",
    "ROBUST_LOSSES",
    "BandRegressor",
    "CoveringRegressor",
    "Declaration",
    "Details",
    "Estimator",
    "Fit",
    "FuzzyRegressor",
    "LevelChoice",
    "Levels",
    "LevelsOnScale",
    "LinearRegressor",
    "Model",
    "Reweighting",
    "Sample",
    "Solvers",
    "Trial",
    "WeakestRegressor",
    "Wrapper",
    "band_cut",
    "band_width",
    "best_centers",
    "capability",
    "fit_at",
    "fitted",
    "fuzzy_input",
    "fuzzy_terms",
    "maximum",
    "minimum",
    "observed",
    "optimum",
    "pure",
    "refusal",
    "total",
    "unwrapped",
]
