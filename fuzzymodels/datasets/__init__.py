"""This package holds the data of the case studies, with its provenance."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import unknown
from fuzzymodels.files.reading import read_table
from fuzzymodels.numbers.construct import from_vertices, trapezoidal
from fuzzymodels.numbers.operations import add, multiply

_RECALLED = "The paper was not consulted: the table was recalled, and it reproduces a recalled published fit."

# name: (target, provenance)
DATASETS = {
    "math_achievement": (
        "math_achievement",
        "Normalised scores of 28 pupils: table 1 of Taheri, Asadi and Shiralipour, 'Fuzzy Regression in "
        "Predicting Math Achievement, Based on Philosophic-Mindedness, Creativity, Mathematics Self-efficacy, "
        "and Mathematics Self-concept'.",
    ),
    "liu_chen": (
        "y",
        "The eight points of the first example in Liu and Chen (2013), 'A Systematic Approach to Optimizing h "
        "Value for Fuzzy Linear Regression with Symmetric Triangular Fuzzy Numbers'. The paper's table was not "
        "available: these well-known points were recalled, and they reproduce every figure in its text.",
    ),
    "sun_lu": (
        "y",
        "Fifty generated rows, by the recipe of example 1 in Sun and Lu (2017), with seed 0. They are not the "
        "paper's own draw, whose table was not available.",
    ),
    "temperatures": (
        "seattle",
        "Each day of 2010 in Seattle and San Francisco as a trapezoid of the hourly temperatures in degrees "
        "Fahrenheit: minimum, quartiles and maximum. From NOAA's public-domain data, as shipped in the package "
        "vega_datasets 0.9.0.",
    ),
    "five_points": (
        "y",
        f"Five rows with a crisp input and a triangular output, from Tanaka, Hayashi and Watada (1989). {_RECALLED}",
    ),
    "sakawa_yano": ("y", f"Eight rows with a triangular input and output, from Sakawa and Yano (1992). {_RECALLED}"),
    "houses": (
        "price",
        "The prices of 15 prefabricated houses, with the rank of their material and their floor spaces, from "
        f"Tanaka, Uejima and Asai (1982). {_RECALLED}",
    ),
    "crews": (
        "time",
        "The triangular response times of eight control room crews, with their experience inside and outside the "
        f"control room and their education, from Kim and Bishu (1998). {_RECALLED}",
    ),
}


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    target: str
    provenance: str

    @property
    def X(self) -> pd.DataFrame:
        return self.frame.drop(columns=self.target)

    @property
    def y(self) -> pd.Series:
        return self.frame[self.target]


def load_dataset(name: str) -> Dataset:
    """Return the data set of a name in `DATASETS`, such as "math_achievement" or "five_points"."""
    if name not in DATASETS:
        raise unknown("data set", name, DATASETS)
    if name == "sun_lu":
        return Dataset(make_sun_lu(), *DATASETS[name])
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return Dataset(read_table(file), *DATASETS[name])


def make_sun_lu(rows: int = 50, random_state: int = 0) -> pd.DataFrame:
    """Generate Sun and Lu's example 1: y = (-3, -2, 0.5, 1) + (1, 2, 0.25, 0.5) x + error, in T_W arithmetic.

    The error's four vertices are sorted draws from N(0, 0.01), where 0.01 is taken as the variance.
    """
    random = np.random.default_rng(random_state)
    x = trapezoidal(random.uniform(2, 3, rows), random.uniform(3, 4, rows), *random.uniform(0, 1, (2, rows)))
    error = from_vertices(*np.sort(random.normal(0, 0.1, (4, rows)), axis=0))
    exact = add(trapezoidal(-3, -2, 0.5, 1), multiply(trapezoidal(1, 2, 0.25, 0.5), x, "weakest"), "weakest")
    return pd.DataFrame({"x": x, "y": add(exact, error, "weakest")})
