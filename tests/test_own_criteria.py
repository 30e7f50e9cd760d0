"""`compare` takes the user's criteria, and keeps its predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict

import fuzzymodels as fm

DATA = fm.load_dataset("houses")
X, Y = DATA.X.set_axis(list("abcdefghijklmno")), DATA.y.set_axis(list("abcdefghijklmno"))
MODELS = ["least-squares", "tanaka"]


def worst(y, predicted):
    return np.abs(y.center - predicted.center).max()


def test_own_criteria_score_the_held_out_predictions():
    cv = KFold(3, shuffle=True, random_state=0)
    table = fm.compare(MODELS, X, Y, cv, criteria=["total_uncertainty", worst])
    expected = cross_val_predict(LinearRegression(), X, Y, cv=cv)
    assert table.columns.tolist() == ["solver", "TU", "worst", "seconds", "left_out"]
    assert table.predictions.index.equals(Y.index)
    assert_allclose(table.predictions["least-squares"].array.center, expected)
    assert table["worst"]["least-squares"] == pytest.approx(np.abs(Y - expected).max())
    assert table.folds["worst"]["least-squares"].max() == table["worst"]["least-squares"]
    assert table.differences("worst", against="tanaka")["difference"]["tanaka"] == 0
    with pytest.raises(fm.InputError, match="against="):
        table.differences("worst")


def test_a_row_has_a_prediction_for_each_time_that_it_is_held_out():
    table = fm.compare(MODELS, X, Y, RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), criteria={"width": "TU"})
    assert table.predictions.index.equals(Y.index.repeat(2))
    assert table["width"]["tanaka"] == pytest.approx(table.predictions["tanaka"].array.area.sum())


def test_weights_reach_a_criterion_or_are_refused():
    def weight(y, predicted, sample_weight):
        return sample_weight.sum()

    weights = pd.Series(np.arange(15.0), Y.index)
    assert fm.compare("tanaka", X, Y, criteria=weight, sample_weight=weights)["weight"].item() == 105
    with pytest.raises(fm.InputError, match="'worst' needs a parameter sample_weight"):
        fm.compare("tanaka", X, Y, criteria=worst, sample_weight=weights)


@pytest.mark.parametrize(
    ("criteria", "message"),
    [(["r3"], "Unknown criterion"), ([worst, worst], "Two columns"), ([3], "a function"), (np.subtract, "one crisp")],
)
def test_wrong_criteria_are_refused(criteria, message):
    with pytest.raises(fm.InputError, match=message):
        fm.compare("tanaka", X, Y, criteria=criteria)
