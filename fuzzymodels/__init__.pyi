from . import datasets, metrics, plots
from .analysis.bootstrap import bootstrap
from .analysis.compare import compare
from .analysis.conflicts import conflicts
from .analysis.conformal import ConformalRegressor, calibrate
from .analysis.diagnostics import binding_observations, coefficient_ranges, influence
from .analysis.scorers import scorer
from .analysis.significance import significance
from .analysis.sweep import sweep_h
from .common.errors import (
    FuzzyModelsError,
    InfeasibleError,
    InputError,
    SolveError,
    SolverUnavailableError,
    UnboundedError,
)
from .core import (
    BandRegressor,
    Declaration,
    Fit,
    FuzzyRegressor,
    LinearRegressor,
    Sample,
    Solvers,
    Wrapper,
    best_centers,
    fit_at,
    optimum,
    pure,
)
from .datasets import load_dataset
from .decisions.embedding import embed
from .declaration.model import fitted, fuzzy_input, observed, total
from .expressions.extremes import maximum, minimum
from .files.export import export
from .files.reading import read_table
from .files.saving import load, save
from .files.writing import prediction_table, write_table
from .forecasting.backtest import backtest
from .forecasting.forecaster import Forecaster
from .models.boscovich import BoscovichRegressor
from .models.center_range import CenterRangeRegressor
from .models.chang_lee import ChangLeeRegressor
from .models.chen_hsueh import ChenHsuehRegressor
from .models.coppi import CoppiRegressor
from .models.ferraro import FerraroRegressor
from .models.hojati import HojatiRegressor
from .models.kao_chyu import KaoChyuRegressor
from .models.learner import LearnerRegressor
from .models.least_absolute import LeastAbsoluteRegressor
from .models.least_squares import LeastSquaresRegressor
from .models.lee_tanaka import LeeTanakaRegressor
from .models.link import LinkRegressor
from .models.optimal_h import OptimalHRegressor
from .models.peters import PetersRegressor
from .models.quadratic_tanaka import QuadraticTanakaRegressor
from .models.quantile import QuantileRegressor
from .models.robust import RobustRegressor
from .models.sakawa_yano import SakawaYanoRegressor
from .models.savic_pedrycz import SavicPedryczRegressor
from .models.support_vector import SupportVectorRegressor
from .models.tanaka import TanakaRegressor
from .models.tw import TWRegressor
from .models.tw_band import TWBandRegressor
from .models.vertex import VertexRegressor
from .numbers.array import FuzzyArray, FuzzyDtype
from .numbers.construct import crisp, from_vertices, interval, on_scale, trapezoidal, triangular
from .numbers.distance import Distance, squared_distance
from .numbers.fuzzify import defuzzify, from_replicates, fuzzify
from .numbers.operations import add, multiply, subtract
from .numbers.scalar import FuzzyNumber
from .numbers.trapezoid import Trapezoid
from .plots import plot_band, plot_coefficients, plot_credibility, plot_effect, plot_membership, plot_observed
from .plots.series import plot_series
from .responses.parts import LinearParts
from .responses.response import Response
from .solvers.api import solve, solver_table

__version__: str
__all__ = [
    "BandRegressor",
    "BoscovichRegressor",
    "CenterRangeRegressor",
    "ChangLeeRegressor",
    "ChenHsuehRegressor",
    "ConformalRegressor",
    "CoppiRegressor",
    "Declaration",
    "Distance",
    "FerraroRegressor",
    "Fit",
    "Forecaster",
    "FuzzyArray",
    "FuzzyDtype",
    "FuzzyModelsError",
    "FuzzyNumber",
    "FuzzyRegressor",
    "HojatiRegressor",
    "InfeasibleError",
    "InputError",
    "KaoChyuRegressor",
    "LearnerRegressor",
    "LeastAbsoluteRegressor",
    "LeastSquaresRegressor",
    "LeeTanakaRegressor",
    "LinearParts",
    "LinearRegressor",
    "LinkRegressor",
    "OptimalHRegressor",
    "PetersRegressor",
    "QuadraticTanakaRegressor",
    "QuantileRegressor",
    "Response",
    "RobustRegressor",
    "SakawaYanoRegressor",
    "Sample",
    "SavicPedryczRegressor",
    "SolveError",
    "SolverUnavailableError",
    "Solvers",
    "SupportVectorRegressor",
    "TWBandRegressor",
    "TWRegressor",
    "TanakaRegressor",
    "Trapezoid",
    "UnboundedError",
    "VertexRegressor",
    "Wrapper",
    "add",
    "backtest",
    "best_centers",
    "binding_observations",
    "bootstrap",
    "calibrate",
    "coefficient_ranges",
    "compare",
    "conflicts",
    "crisp",
    "datasets",
    "defuzzify",
    "embed",
    "export",
    "fit_at",
    "fitted",
    "from_replicates",
    "from_vertices",
    "fuzzify",
    "fuzzy_input",
    "influence",
    "interval",
    "load",
    "load_dataset",
    "maximum",
    "metrics",
    "minimum",
    "multiply",
    "observed",
    "on_scale",
    "optimum",
    "plot_band",
    "plot_coefficients",
    "plot_credibility",
    "plot_effect",
    "plot_membership",
    "plot_observed",
    "plot_series",
    "plots",
    "prediction_table",
    "pure",
    "read_table",
    "save",
    "scorer",
    "significance",
    "solve",
    "solver_table",
    "squared_distance",
    "subtract",
    "sweep_h",
    "total",
    "trapezoidal",
    "triangular",
    "write_table",
]
