"""scikit-learn's tools on pandas data whose row labels are not their positions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression

import fuzzymodels as fm

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(1, 3, (24, 2)), index=RANDOM.permutation(24) + 5, columns=["a", "b"])
Y = 2 * X.a + RANDOM.uniform(size=24)
MODEL, FOLDS = fm.LeastSquaresRegressor(), selection.KFold(3, shuffle=True, random_state=0)
SHUFFLED = {"cv": FOLDS, "shuffle": True, "random_state": 0}
TOOLS = {
    "learning_curve": lambda model: selection.learning_curve(model, X, Y, train_sizes=[8, 16], **SHUFFLED)[2],
    "cross_val_predict": lambda model: selection.cross_val_predict(model, X, Y, cv=FOLDS),
    "permutation_importance": lambda model: permutation_importance(model.fit(X, Y), X, Y, random_state=0).importances,
    "bagging": lambda model: BaggingRegressor(model, 3, random_state=0).fit(X, Y).predict(X),
    "transformed": lambda model: (
        TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp).fit(X, Y).regressor_.coef_
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_that_reorders_rows_gives_what_it_gives_for_ordinary_least_squares(tool):
    ours, expected = (np.ravel(TOOLS[tool](model)) for model in (fm.LeastSquaresRegressor(), LinearRegression()))
    assert_allclose(fm.defuzzify(ours), expected, atol=1e-6)


@pytest.mark.parametrize("folds", [{"cv": 3}, {"cv": selection.GroupKFold(3), "groups": np.arange(24) % 3}])
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_permutation_test_may_shuffle_y_but_must_get_it_in_order(folds, jobs):
    def scores(model, y):
        return selection.permutation_test_score(model, X, y, n_permutations=4, n_jobs=jobs, **folds)[1]

    with pytest.raises(fm.InputError, match="different indexes"):
        scores(MODEL, Y.sort_index())
    for y in (Y, Y.astype("fuzzy"), Y.values):
        assert_allclose(scores(MODEL, y), scores(LinearRegression(), Y), atol=1e-6)


def test_a_y_out_of_order_is_refused_in_cross_validation_too():
    unordered = Y.sort_index()
    with pytest.raises(fm.InputError, match=r"pass y\.loc\[X\.index\]"):
        selection.cross_val_score(MODEL, X, unordered, cv=3, error_score="raise")
    ours, expected = (
        selection.cross_val_score(m, X, unordered.loc[X.index], cv=3) for m in (MODEL, LinearRegression())
    )
    assert_allclose(ours, expected, atol=1e-6)
