import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import crisp_data, fuzzy_data

import fuzzymodels as fm


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png")


def marked(ax, label):
    return [line.get_xydata() for line in ax.lines if line.get_label() == label]


def test_the_band_bends_at_zero_and_rings_the_binding_rows(ax):
    X, y = crisp_data(0, 40, 1)
    X, y = X.set_axis([r"cost $\bad{$"], axis=1), y + 3 * X["a"] * np.resize([1, -1], 40)
    fitted = fm.TanakaRegressor(0.4).fit(X, y)
    assert fm.plot_band(fitted, X, y, ax=ax) is ax
    for patch, h in zip(ax.collections, (0, 0.4), strict=False):
        outline = patch.get_paths()[0].vertices
        assert_allclose(np.unique(outline[outline[:, 0] == 0, 1]), fitted.intercept_.cut(h))
    rows = fm.binding_observations(fitted)["position"]
    assert_allclose(marked(ax, "binding")[0], np.c_[X.iloc[rows], y[rows]])
    assert not marked(fm.plot_band(fitted, X, y + 0.1, Figure().subplots()), "binding")


def test_observed_against_predicted(ax):
    X, y = fuzzy_data(0)
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    assert_allclose(
        marked(fm.plot_observed(fitted, X, y, ax), "predicted")[0], np.c_[y.center, fitted.predict(X).center]
    )
    with pytest.raises(fm.InputError, match="one crisp input"):
        fm.plot_band(fitted, X, y, ax)


def test_membership_functions(ax):
    fm.plot_membership({"_a": fm.trapezoidal(2, 3, 1, 2), "b": 4.0}, ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 0], [2, 1], [3, 1], [5, 0]]
    assert [text.get_text() for text in ax.get_legend().texts] == ["_a", "b"]


def test_coefficients(ax, liu_chen):
    fm.plot_coefficients(fm.TanakaRegressor().fit(*liu_chen), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["intercept", "x"]
    assert_allclose(ax.patches[0].get_xy()[:4, 0], [11, 12, 12, 13])


def test_credibility_peaks_at_the_marked_h(ax, liu_chen):
    curve, mark = fm.plot_credibility(fm.OptimalHRegressor().fit(*liu_chen), *liu_chen, ax).lines
    assert_allclose(mark.get_xydata(), [[0.2666, 1.4960]], atol=5e-5)
    assert curve.get_ydata().max() == mark.get_ydata()[0]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


@pytest.fixture
def sites():
    """Exactly y = 3 log(a) + a b + 2 in the south."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.uniform(1, 9, 31), "b": random.normal(size=31), "unused": "text"})
    X["site"] = np.resize(["north", "south", "south"], 31)
    y = 3 * np.log(X.a) + X.a * X.b + 2 * (X.site == "south")
    return fm.LeastSquaresRegressor(formula="log(a) + a:b + site").fit(X, y), X, y


def test_an_effect_holds_the_other_inputs_and_keeps_each_residual(ax, sites):
    fitted, X, y = sites
    noise = np.resize([0.5, -0.25], len(y))
    fm.plot_effect(fitted, X, y + noise, "a", ax)
    (grid, centre), b = marked(ax, "centre")[0].T, X.b.median()
    assert (grid[0], grid[-1]) == (X.a.min(), X.a.max())
    assert_allclose(centre, 3 * np.log(grid) + grid * b + 2, atol=1e-6)
    assert_allclose(marked(ax, "adjusted observation")[0], np.c_[X.a, 3 * np.log(X.a) + X.a * b + 2 + noise], atol=1e-6)
    assert ax.get_xlabel() == f"a\nat b = {b:.4g}, site = south"
    other = fm.plot_effect(fitted, X, None, "a", Figure().subplots(), at={"b": 2, "site": "north"})
    assert_allclose(marked(other, "centre")[0][:, 1], 3 * np.log(grid) + 2 * grid, atol=1e-6)
    assert not marked(other, "adjusted observation")


def test_the_effect_of_a_category(ax, sites):
    fm.plot_effect(*sites, "site", ax, at={"a": 1, "b": 0})
    (centres,) = (lines for lines in ax.collections if lines.get_label() == "centre")
    assert_allclose([segment[0, 1] for segment in centres.get_segments()], [0, 2], atol=1e-6)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["north", "south"]
    assert_allclose(marked(ax, "adjusted observation")[0].round(), np.outer(sites[1].site == "south", [1, 2]))


def test_the_effect_of_a_fuzzy_input_and_of_an_arrays_column(ax):
    X, y = fuzzy_data(0, 31, tnorm="min")
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    first, centre = marked(fm.plot_effect(fitted, X, y, "a", ax, at={"b": X.b[0]}), "centre")[0][0]
    a = X.a.array
    half = np.median(a.core_high - a.core_low) / 2
    typical = fm.trapezoidal(first - half, first + half, np.median(a.left), np.median(a.right))
    assert centre == pytest.approx(fitted.predict(pd.DataFrame({"a": [typical], "b": [X.b[0]]})).center[0])
    X, y = (part.to_numpy() for part in crisp_data(0))
    fitted = fm.TanakaRegressor().fit(X, y)
    line = marked(fm.plot_effect(fitted, X, y, "x1", Figure().subplots()), "centre")[0]
    assert np.polyfit(*line.T, 1)[0] == pytest.approx(fitted.coef_[1].center)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sight", {}, "Did you mean 'site'"),
        ("unused", {}, "Unknown input"),
        ("a", {"at": {"a": 1}}, "varies along the axis"),
        ("a", {"at": {"b": "high"}}, "needs a number for 'b'"),
        ("a", {"at": {"site": "east"}}, "none of its levels"),
        ("b", {"at": {"a": -1}}, "no finite value"),
        ("a", {"h": 2}, "h must be"),
    ],
)
def test_mistakes_in_an_effect(ax, sites, name, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.plot_effect(*sites, name, ax, **options)


@pytest.mark.parametrize("labels", [range(40), range(140, 100, -1), ["same"] * 40])
@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_outliers_are_crossed_on_the_training_data_only(labels, steps):
    X, y = (part.set_axis(list(labels)) for part in crisp_data(0, 40, 1))
    y.iloc[[3, 7]] += [30, -30]
    band = fm.TanakaRegressor(max_outliers=2)
    fitted = (make_pipeline(*steps, band) if steps else band).fit(X, y)
    crosses = marked(fm.plot_band(fitted, X, y, Figure().subplots()), "left out as outlier")
    assert_allclose(crosses[0], np.c_[X, y][[3, 7]])
    crosses = marked(fm.plot_observed(fitted, X, y, Figure().subplots()), "left out as outlier")
    assert_allclose(crosses[0], np.c_[y, fitted.predict(X).center][[3, 7]])
    assert not marked(fm.plot_observed(fitted, X, y + 0.1, Figure().subplots()), "left out as outlier")


def test_pipelines_are_drawn_in_the_users_units_and_names(ax):
    X, y = crisp_data(0)
    pipeline = make_pipeline(StandardScaler(), fm.TanakaRegressor()).fit(X, y)
    line = marked(fm.plot_effect(pipeline, X, y, "b", ax), "centre")[0]
    assert np.polyfit(*line.T, 1)[0] == pytest.approx(pipeline[-1].coef_[1].center / X.b.std(ddof=0))
    labels = fm.plot_coefficients(pipeline, Figure().subplots()).get_yticklabels()
    assert [label.get_text() for label in labels] == ["intercept", *"abc"]
    curve = fm.plot_credibility(pipeline, X, y, Figure().subplots()).lines[0]
    assert curve.get_ydata()[0] == pytest.approx(pipeline[-1].statistics_["credibility"])


def test_a_pipeline_that_encodes_numbers_is_drawn_at_those_numbers(ax):
    X = pd.DataFrame({"dose": [1, 2, 7] * 2})
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), fm.LeastSquaresRegressor()).fit(X, X.dose**2)
    assert_allclose(marked(fm.plot_band(pipeline, X, X.dose**2, ax), "centre")[0], [[1, 1], [2, 4], [7, 49]], atol=1e-6)


def test_credibility_marks_its_maximum_beside_the_fits_own_h(ax, liu_chen):
    fitted = fm.TanakaRegressor(0.7).fit(*liu_chen)
    _, best, own = fm.plot_credibility(fitted, *liu_chen, ax).lines
    assert_allclose(best.get_xydata(), [[0.2666, 1.4960]], atol=5e-5)
    assert_allclose(own.get_xydata(), [[0.7, fitted.statistics_["credibility"]]])
    assert legend(ax) == ["credibility", "maximum: h = 0.2666", "this fit: h = 0.7"]
    unfitted = make_pipeline("passthrough", fm.TanakaRegressor())
    assert legend(fm.plot_credibility(unfitted, *liu_chen, Figure().subplots())) == legend(ax)[:2]


def test_the_legend_names_every_mark_and_hides_none():
    X, y = fuzzy_data(0, columns=1)
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    effect, observed = Figure(layout="constrained", figsize=(10, 4)).subplots(1, 2)
    band, rows = ["support", "cut at h = 0.5", "core", "centre"], ["observed", "observed support", "observed core"]
    assert legend(fm.plot_effect(fitted, X, y, "a", effect)) == band + rows
    bars = ["predicted", "predicted support", "predicted core"]
    assert legend(fm.plot_observed(fitted, X, y, observed)) == [*bars, "observed support", "predicted = observed"]
    effect.figure.draw_without_rendering()
    for ax, highest in ((effect, y.support[1].max()), (observed, fitted.predict(X).support[1].max())):
        assert ax.transData.transform((0, highest))[1] < ax.get_legend().get_window_extent().y0
