"""The null model, which has an intercept and no input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import fuzzy_output

import fuzzymodels as fm
from fuzzymodels.common.catalog import MODELS


@pytest.mark.parametrize("kind", MODELS.values())
def test_a_formula_and_a_table_without_columns_agree(kind, tmp_path):
    X, y = fuzzy_output(0, 13, 2)
    by_formula, by_table = getattr(fm, kind)(formula="1").fit(X, y), getattr(fm, kind)().fit(X[[]], y)
    assert by_formula.terms_ == by_table.terms_ == ["intercept"]
    assert_allclose(by_formula.predict(X).parts, by_table.predict(X[[]]).parts)
    for fit in (by_formula, by_table):
        fm.save(fit, tmp_path / "model.json")
        assert (fm.load(tmp_path / "model.json").predict(X) == fit.predict(X)).all()


def test_closed_forms():
    X, y = fuzzy_output(0, 13, 2)
    band, mean = (kind(formula="1").fit(X, y) for kind in (fm.TanakaRegressor, fm.LeastSquaresRegressor))
    assert_allclose(band.intercept_.support, [y.support[0].min(), y.support[1].max()])
    assert_allclose(mean.intercept_.parts, np.mean(y.parts, axis=1))
    assert mean.score(X, y) == pytest.approx(0, abs=1e-12)
    assert fm.significance(band, X, y, 3).empty


@pytest.mark.parametrize("settings", [{"formula": "0"}, {"fit_intercept": False}])
def test_no_term_at_all(settings):
    X, y = fuzzy_output(0, 13, 2)
    with pytest.raises(fm.InputError, match="has no term"):
        fm.TanakaRegressor(**settings).fit(X[[]], y)
