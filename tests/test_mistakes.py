"""A new user's ordinary slips get an error that names the cause, or simply work."""

import pandas as pd
import pyomo.environ as pyo
import pytest

import fuzzymodels as fm

X = pd.DataFrame({"speed": [1.0, 2, 3, 4, 5, 6], "gas": pd.Categorical(list("ababab"))})
y = pd.Series([9.0, 8.5, 6, 6.5, 3, 2], name="width")


class Typo(fm.TanakaRegressor):
    def formulate(self, m):
        m.objective = pyo.Objective(expr=fm.total(m, lambda i: m.fit_centre[i]))


class Minimax(fm.TanakaRegressor):
    cap: float = 100.0

    def formulate(self, m):
        super().formulate(m)
        m.widest = pyo.Var(bounds=(None, self.cap))
        m.within = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] <= m.widest)
        m.objective.expr = m.widest


def test_a_row_may_be_a_list_or_a_dict():
    fitted = fm.TanakaRegressor().fit(X, y)
    assert fitted.predict([[2, "b"]])[0] == fitted.predict({"gas": ["b"], "speed": [2]})[0] == fitted.predict(X)[1]
    with pytest.raises(fm.InputError, match=r"pass X.iloc\[\[i\]\]"):
        fitted.predict(X.iloc[0])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Typo(), r"in test_mistakes.py, line \d+: the model has no 'fit_centre'. Did you mean 'fit_center'"),
        (fm.TanakaRegressor(constraints=lambda m: m.center["speed"] < 0), "strict inequality"),
        (fm.TanakaRegressor(constraints=lambda m: m.fit_left[0] <= 1), "has no 'fit_left'. .* use extend="),
    ],
)
def test_a_slip_in_a_rule_is_named(estimator, message):
    with pytest.raises(fm.InputError, match=message):
        estimator.fit(X, y)


def test_the_wrong_argument_is_named(tmp_path):
    fitted = fm.TanakaRegressor().fit(X, y)
    with pytest.raises(fm.InputError, match="takes a Pyomo model"):
        fm.solve(fitted)
    with pytest.raises(fm.InputError, match="estimator first"):
        fm.save(tmp_path / "model.json", fitted)


def test_a_variant_does_not_bear_its_parents_title():
    assert Minimax().fit(X, y).summary().startswith("Minimax")


def test_a_coefficient_stands_before_its_term():
    class Parts(fm.TanakaRegressor):
        def response(self, sample):
            return fm.LinearParts()

    fitted = Parts().fit(X, y)
    assert fitted.estimates_["speed", "center"] < 0
    assert "* -" not in fitted.summary()
