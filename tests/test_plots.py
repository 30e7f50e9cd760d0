import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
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
