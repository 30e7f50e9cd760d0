import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from support import awkward_data, crisp_data, fuzzy_output, parts

import fuzzymodels as fm


def test_liu_and_chens_figures(liu_chen, solver):
    assert_allclose(parts(fm.TanakaRegressor(solver=solver).fit(*liu_chen))[[0, 2]], [[12, 0.625], [1, 0.125]])
    fitted = fm.OptimalHRegressor(solver=solver).fit(*liu_chen)
    assert_allclose(
        [fitted.z0_, fitted.p0_, fitted.h_, fitted.credibility_], [1.2984, 2.7811, 0.2666, 1.4960], atol=5e-5
    )
    assert_allclose(parts(fitted)[[0, 2]], [[12, 0.625], [1.3635, 0.1704]], atol=5e-5)
    assert [(s.solver, s.problem_class) for s in fitted.result_.stages] == [(solver, "LP"), (solver, "QP")]


@pytest.mark.parametrize("seed", range(25))
def test_the_qp_gives_the_closed_form_in_any_row_order(seed, solver):
    X, y = awkward_data(seed)
    fitted = fm.OptimalHRegressor(symmetric=False, solver=solver).fit(X, y)
    z0, p0 = fitted.z0_, fitted.p0_
    assert fitted.h_ == pytest.approx(max(0, (p0 - z0) / (2 * p0)) if p0 else 0, abs=1e-9)
    assert fm.OptimalHRegressor(symmetric=False).fit(X[::-1], y[::-1]).h_ == pytest.approx(fitted.h_, abs=1e-6)
    assert fitted.credibility_ == pytest.approx(np.nan_to_num(fitted.statistics_["credibility"]), rel=1e-6)


def test_build_gives_the_qp(liu_chen):
    model = fm.OptimalHRegressor().build(*liu_chen)
    assert fm.solve(model).problem_class == "QP"
    assert_allclose([model.h.value, pyo.value(model.spread["x"])], [0.2666, 0.1704], atol=5e-5)


def test_an_exact_fit_has_h_zero(liu_chen):
    fitted = fm.OptimalHRegressor().fit(liu_chen[0], 3 * liu_chen[0]["x"])
    assert (fitted.h_, fitted.credibility_) == (0, 0)
    assert "no finite credibility" in fitted.summary()


def test_the_search_finds_what_the_qp_does(liu_chen):
    searched = fm.OptimalHRegressor(extend=lambda m: None).fit(*liu_chen)
    assert searched.z0_ is None
    assert searched.h_ == pytest.approx(fm.OptimalHRegressor().fit(*liu_chen).h_, abs=1e-6)


@pytest.mark.parametrize(
    ("constraints", "uses_qp"),
    [
        (lambda m: [m.center["x"] <= 0.5], True),
        (lambda m: [m.spread["intercept"] >= 1.5], False),
        (lambda m: m.spread["x"].setub(0.1), False),
        (lambda m: [m.center["x"] <= 0.7 - pyo.value(m.h)], False),
        (lambda m: [m.spread["intercept"] + 9 * m.spread["x"] <= 2.4], False),  # infeasible above h = 0.115
    ],
)
def test_no_level_is_more_credible_under_constraints(liu_chen, constraints, uses_qp):
    fitted = fm.OptimalHRegressor(constraints=constraints).fit(*liu_chen)
    assert (fitted.z0_ is not None) == uses_qp
    refitted = fm.sweep_h(
        fm.TanakaRegressor(constraints=constraints, extend=lambda m: None), *liu_chen, np.arange(70) / 71
    )
    assert refitted["credibility"].max() <= fitted.credibility_ * (1 + 1e-9) <= 1.02 * refitted["credibility"].max()


def test_fuzzy_y_is_searched():
    X, y = fuzzy_output(0, 12, 1)
    fitted = fm.OptimalHRegressor().fit(X, y)
    grid = [fm.metrics.credibility(y, fm.TanakaRegressor(h).fit(X, y).predict(X)) for h in np.arange(60) / 61]
    assert max(grid) <= fitted.credibility_ * (1 + 1e-9)
    assert_allclose(parts(fitted), parts(fm.TanakaRegressor(fitted.h_).fit(X, y)))


def test_a_subclass_can_change_the_qp():
    class AtLeastHalf(fm.OptimalHRegressor):
        def build(self, X, y, sample_weight=None):
            model = super().build(X, y, sample_weight)
            model.h.setlb(0.5)
            return model

    assert AtLeastHalf().fit(*crisp_data(0)).h_ == pytest.approx(0.5)
