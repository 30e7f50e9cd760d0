"""An equation of the user's can identify what the data alone leaves open."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import fuzzymodels as fm

random = np.random.default_rng(0)
X = pd.DataFrame({"a": random.normal(size=60), "site": pd.Categorical(random.choice(list("uvw"), 60))})
y = X.a + 2.0 * X.site.cat.codes + random.normal(size=60)
LEVELS = ["site=u", "site=v", "site=w"]


def open_centres(fitted):
    return [term for term in fitted.terms_ if any((term, "center") in alias for alias in fitted.aliases_)]


class SumToZero(fm.LeastAbsoluteRegressor):
    def formulate(self, m):
        super().formulate(m)
        m.balanced = pyo.Constraint(expr=sum(m.center[level] for level in LEVELS) == 0)


@pytest.mark.parametrize(
    "estimator",
    [
        fm.LeastSquaresRegressor(constraints=lambda m: m.center["site=u"] == 0),
        fm.LeastSquaresRegressor(extend=lambda m: m.center["site=u"].fix(0)),
        fm.SavicPedryczRegressor(constraints=lambda m: m.center["intercept"].fix(1)),
        SumToZero(),
    ],
)
def test_an_equation_identifies_the_levels(estimator):
    assert open_centres(estimator.fit(X, y)) == []


@pytest.mark.parametrize("kind", [fm.LeastSquaresRegressor, fm.SavicPedryczRegressor])
@pytest.mark.parametrize(
    "rule",
    [
        lambda m: m.center["site=u"] == m.center["site=v"],
        lambda m: m.center["a"] == 1,
        lambda m: m.center["site=u"] >= 0,
    ],
)
def test_other_constraints_leave_them_open(kind, rule):
    assert open_centres(kind(constraints=rule).fit(X, y)) == ["intercept", *LEVELS]


def test_a_reference_level_gives_the_intervals_of_dropping_it():
    held = fm.bootstrap(fm.LeastSquaresRegressor(constraints=lambda m: m.center["site=u"] == 0), X, y, 20)
    dropped = fm.bootstrap(fm.LeastSquaresRegressor(), pd.get_dummies(X, prefix_sep="=", drop_first=True), y, 20)
    centres = [(term, "center") for term in ("intercept", "a", "site=v", "site=w")]
    assert held.loc[centres, ["low", "high"]].to_numpy() == pytest.approx(dropped.loc[centres, ["low", "high"]])
