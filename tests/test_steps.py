"""The public steps of a method and of a wrapper."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from support import crisp_data, documented_class, fuzzy_data, fuzzy_output, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main

WRAPPER = """
import fuzzymodels as fm

class Doubled(fm.Wrapper):
    estimator: object = None
    factor: float = 2.0

    def inner(self):
        return fm.TanakaRegressor() if self.estimator is None else self.estimator

    def output(self, p):
        return fm.Trapezoid(p.core_low, p.core_high, self.factor * p.left, self.factor * p.right)
"""
exec(WRAPPER)
Doubled = globals()["Doubled"]


def impossible(m):
    return [m.center["a"] >= 1, m.center["a"] <= 0]


@pytest.mark.parametrize(
    ("estimator", "make"),
    [
        (fm.TanakaRegressor(max_outliers=2), crisp_data),
        (fm.OptimalHRegressor(), crisp_data),
        (fm.SavicPedryczRegressor(), crisp_data),
        (fm.LeastSquaresRegressor(), fuzzy_data),
        (fm.TWRegressor(), fuzzy_data),
        (fm.KaoChyuRegressor(), fuzzy_data),
    ],
)
def test_an_infeasible_model_still_builds(estimator, make):
    model = estimator.set_params(constraints=impossible).build(*make(0, 12, 2))
    assert (len(model.user_constraints), len(model.fit_center)) == (2, 12)


def test_a_fit_remembers_the_choices_that_it_made():
    X, y = crisp_data(0)
    estimator, solvers = fm.TanakaRegressor(max_outliers=2), fm.Solvers()
    fit = fm.optimum(estimator.declaration(estimator.sample(X, y), solvers), solvers)
    kept = ~np.isin(np.arange(len(y)), list(fit.declaration.exempt))
    assert (kept.sum(), fit.declaration.most_exempt) == (38, 0)
    expected = tanaka_by_scipy(X, y, kept=kept)
    assert (fit.result.objective, fm.solve(fit.declaration.pyomo()).objective) == pytest.approx((expected, expected))


def test_a_solved_model_tells_which_rows_it_left_out():
    X, y = crisp_data(0)
    estimator = fm.TanakaRegressor(max_outliers=2)
    fm.solve(model := estimator.build(X, y))
    assert estimator.fit_from(model, X, y).outliers_ == estimator.fit(X, y).outliers_


def test_a_constant_is_on_the_model_and_is_reported():
    class Floored(fm.TanakaRegressor):
        floor: float | None = None

        @fm.pure
        def formulate(self, m):
            super().formulate(m)
            m.wide_enough = pyo.Constraint(expr=m.spread["intercept"] >= m.floor)

        def declaration(self, sample, solvers):
            floor = 5 * sample.y.center.std() if self.floor is None else self.floor
            return replace(super().declaration(sample, solvers), constants={"floor": floor})

    X, y = crisp_data(0)
    for size in (1, 100):  # a kept trace must not keep the first floor
        fitted = Floored().fit(X, size * y)
        assert (fitted.floor_, fitted.intercept_.spread) == pytest.approx([5 * size * y.std(ddof=0)] * 2)


def test_mapped_features_predict_and_refuse_what_needs_no_code(tmp_path):
    class Squared(fm.LeastSquaresRegressor):
        def features(self, X, sample_weight=None):
            return super().features(X, sample_weight).mapped(["a^2", "b^2", "c^2"], np.square)

    X, y = fuzzy_output(0)
    fitted = Squared().fit(X, y)
    assert_allclose(fitted.predict(X).parts, fm.LeastSquaresRegressor().fit(X**2, y).predict(X**2).parts, atol=1e-9)
    with pytest.raises(fm.InputError, match="holds no code"):
        fm.save(fitted, tmp_path / "model.json")
    with pytest.raises(fm.InputError, match="cannot be embedded"):
        fm.embed(fitted, dict.fromkeys("abc", 1.0))
    with pytest.raises(fm.InputError, match=r"must give the shape \(40, 3\)"):
        Squared().fit(X[["a", "b"]], y)


def test_a_wrappers_output_reaches_predict_embed_and_the_saved_file(tmp_path):
    X, y = crisp_data(0)
    inner = documented_class("MedianBand")(h=0.2)
    fitted = Doubled(Doubled(inner, 3.0)).fit(X, y)
    assert_allclose(fitted.predict(X).left, 6 * inner.fit(X, y).predict(X).left)
    m = pyo.ConcreteModel()
    m.y = fm.embed(fitted, X.iloc[0].to_dict())
    assert_allclose(m.y.prediction().parts, fitted.predict(X)[0].parts)
    fm.save(fitted, path := tmp_path / "model.json")
    with pytest.raises(fm.InputError, match=r"load\(path, Doubled\)"):
        fm.load(path)
    loaded = fm.load(path, [Doubled, type(inner)])
    assert (loaded.predict(X) == fitted.predict(X)).all()
    assert (loaded.fit(X, y).predict(X) == fitted.predict(X)).all()


def test_a_wrapper_whose_class_is_missing_predicts_but_does_not_refit(tmp_path):
    X, y = fuzzy_output(0)
    fitted = documented_class("Reweighted")().fit(X, y)
    fm.save(fitted, path := tmp_path / "model.json")
    assert fm.load(path).mean_width_ == fitted.mean_width_
    with pytest.raises(fm.InputError, match="holds no code"):
        fm.load(path).fit(X, y)


def test_a_wrapper_gets_the_diagnostics_and_the_plots_of_its_final_fit():
    X, y = crisp_data(0, 20, 1)
    band = fm.TanakaRegressor(0.3)
    for analysis in (fm.influence, fm.coefficient_ranges, fm.sweep_h):
        assert pd.DataFrame(analysis(Doubled(band), X, y)).equals(pd.DataFrame(analysis(band, X, y)))
    fitted = Doubled(band).fit(X, y)
    assert fm.binding_observations(fitted).equals(fm.binding_observations(band.fit(X, y)))
    assert len(fm.conflicts(Doubled(band).set_params(constraints=impossible), X, y)) == 2
    assert band.constraints is None
    assert all(ax.has_data() for ax in (fm.plot_band(fitted, X, y), fm.plot_coefficients(fitted)))


def test_the_command_line_passes_its_options_through_a_wrapper(tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text(WRAPPER)
    main(
        ["fit", "dataset:math_achievement", "--model", f"{file}:Doubled", "--h", "0.5", "--param", "factor=3", "--json"]
    )
    assert json.loads(capsys.readouterr().out)["objective"] == pytest.approx(13.0749, abs=1e-4)


def test_calibration_has_a_summary_and_names_what_a_crisp_regressor_lacks():
    X, y = crisp_data(0, 60)
    assert "coverage" in fm.ConformalRegressor(fm.TanakaRegressor()).fit(X, y).summary()
    with pytest.raises(fm.InputError, match="needs a fuzzy estimator"):
        fm.ConformalRegressor(LinearRegression()).fit(X, y).summary()
