"""A crisp learner on centres and widths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import fuzzy_data, fuzzy_output

import fuzzymodels as fm

LINEAR = fm.LearnerRegressor(make_pipeline(StandardScaler(), LinearRegression()))


@pytest.mark.parametrize("make", [fuzzy_data, fuzzy_output])
@pytest.mark.parametrize("formula", [None, "a + exp(b / 5)"])
@pytest.mark.parametrize("weights", [None, np.resize([2, 0, 1, 0.5], 30)])
def test_a_linear_learner_is_the_centre_and_range_method(make, formula, weights):
    X, y = make(0, 30, 2)
    expected = fm.CenterRangeRegressor(nonnegative=False, formula=formula).fit(X, y, weights)
    learner = fm.LearnerRegressor(LINEAR.estimator, formula=formula).fit(X, y, weights)
    assert_allclose(learner.predict(X).parts, expected.predict(X).parts, atol=1e-6)
    assert learner.statistics_ == pytest.approx(expected.statistics_, rel=1e-5)


def test_widths_may_follow_the_centres():
    x = np.arange(1.0, 11)
    y = fm.triangular(2 * x, x / 2)
    assert_allclose(
        fm.LearnerRegressor(LinearRegression(), widths_from="centers")
        .fit(x[:, None], y)
        .score([[20]], fm.triangular([40], 10)),
        1,
    )
    assert_allclose(LINEAR.fit(x[:, None], y).predict([[20]]).left, 2.75)


def test_a_forest_wins_the_comparison_on_a_step():
    x = np.random.default_rng(0).uniform(-1, 1, (80, 1))
    y = fm.triangular(np.where(abs(x[:, 0]) < 0.5, 5.0, 0.0), 1)
    forest = fm.LearnerRegressor(RandomForestRegressor(10, random_state=0))
    scores = fm.compare({"forest": forest, "line": "least-squares"}, x, y, cv=4)["r2"]
    assert scores["forest"] > 0.8 > 0.1 > scores["line"]
    summary = forest.fit(x, y).summary()
    assert "RandomForestRegressor(n_estimators=10" in summary
    assert "center, left, right" in summary.to_html()


def test_a_learner_nests():
    X, y = fuzzy_output(0, 40, 1)
    y = np.exp(y + np.where(X.index < 5, 20, 0))
    nested = fm.LinkRegressor(fm.RobustRegressor(LINEAR)).fit(X, y)
    assert nested.outliers_ == list(range(5))
    assert "outliers" in nested.summary()


@pytest.mark.parametrize("estimator", [LINEAR, fm.LinkRegressor(LINEAR)], ids=["alone", "in a link"])
@pytest.mark.parametrize(
    "use",
    [
        lambda model, X, y: fm.save(model, "never.json"),
        lambda model, X, y: fm.embed(model, {"a": 1}),
        lambda model, X, y: fm.export(model, X, y, "never.lp"),
        lambda model, X, y: fm.plot_coefficients(model),
        lambda model, X, y: fm.binding_observations(model),
        fm.bootstrap,
        fm.coefficient_ranges,
        fm.influence,
        fm.sweep_h,
    ],
)
def test_what_it_lacks_is_refused_by_name(estimator, use):
    X, y = fuzzy_output(0, 20, 1)
    with pytest.raises(fm.InputError, match="does not apply to LearnerRegressor, which lacks coefficients"):
        use(estimator.fit(X, y + 20), X, y + 20)


def test_other_refusals():
    X, y = fuzzy_output(0, 20, 1)
    for wrong in (LogisticRegression(), LinearRegression, fm.TanakaRegressor(), "forest"):
        with pytest.raises(fm.InputError, match="needs a crisp scikit-learn regressor"):
            fm.LearnerRegressor(wrong).fit(X, y)
    with pytest.raises(fm.InputError, match="KNeighborsRegressor takes no sample weights"):
        fm.LearnerRegressor(KNeighborsRegressor()).fit(X, y, np.arange(20))
    with pytest.raises(fm.InputError, match="no equation to export"):
        LINEAR.fit(X, y).summary().to_latex()
