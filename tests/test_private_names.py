"""Each private name of a library that the package reads or overrides. Most would otherwise go away in silence."""

import inspect

import pandas as pd
import pyomo.environ as pyo
import pytest
from formulaic.parser import DefaultFormulaParser
from pandas.api.extensions import ExtensionArray
from pyomo.core.base.initializer import Initializer
from pyomo.solvers.plugins.solvers.cplex_direct import CPLEXDirect
from sklearn.base import BaseEstimator

import fuzzymodels as fm

PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])


def test_a_pyomo_parameter_reads_its_values_from_data():
    parameter = pyo.Param([0, 1], within=pyo.Any)
    parameter.construct()
    parameter._data.update({0: 3.0, 1: 4.0})
    assert (parameter[1], dict(parameter.items())) == (4.0, {0: 3.0, 1: 4.0})


@pytest.mark.parametrize("kind", [pyo.Constraint, pyo.Expression])
def test_a_pyomo_component_keeps_its_rule(kind):
    assert kind([0, 1], rule=lambda m, i: (m, i))._rule("model", 1) == ("model", 1)


@pytest.mark.parametrize("rule", [lambda m: 1, lambda m, i: 1])
def test_a_pyomo_initializer_keeps_its_function(rule):
    assert Initializer(rule)._fcn is rule


def test_pyomos_cplex_interface_keeps_the_solvers_model():
    assert "self._solver_model = self._cplex.Cplex()" in inspect.getsource(CPLEXDirect)


def test_scikit_learn_asks_for_the_names_of_the_parameters():
    class Named(BaseEstimator):
        depth = 3

        @classmethod
        def _get_param_names(cls):
            return ["depth"]

    assert Named().get_params() == {"depth": 3}


def test_formulaic_takes_the_columns_of_a_dot_from_its_context():
    context = {"__formulaic_variables_available__": ["a", "b"], "__formulaic_variables_used_lhs__": []}
    terms = DefaultFormulaParser(include_intercept=False).get_terms(".", context=context).root
    assert [str(term) for term in terms] == ["a", "b"]


def test_pandas_keeps_a_tables_class_and_metadata():
    class Table(pd.DataFrame):
        _metadata = ["note"]  # noqa: RUF012

        @property
        def _constructor(self):
            return Table

    table = Table({"a": [1, 2]})
    table.note = "kept"
    assert (type(table.head(1)), table.head(1).note) == (Table, "kept")
    assert "<table" in pd.DataFrame._repr_html_(table)


@pytest.mark.parametrize(
    "name",
    [
        "_concat_same_type",
        "_formatter",
        "_from_factorized",
        "_from_sequence",
        "_groupby_op",
        "_reduce",
        "_values_for_argsort",
        "_values_for_factorize",
    ],
)
def test_pandas_has_the_hook_that_a_fuzzy_array_overrides(name):
    assert name in vars(fm.FuzzyArray)
    assert hasattr(ExtensionArray, name)


def test_pandas_asks_a_fuzzy_array_whether_results_are_fuzzy(monkeypatch):
    asked, usual = [], fm.FuzzyArray._from_scalars
    monkeypatch.setattr(
        fm.FuzzyArray, "_from_scalars", lambda *given, **named: asked.append(1) or usual(*given, **named)
    )
    pd.Series(fm.triangular([1.0, 2.0], 1.0)).groupby([0, 1]).agg(lambda group: group.iloc[0])
    assert asked


@pytest.mark.skipif(PANDAS < (3, 0), reason="older releases mark no array as read-only")
def test_pandas_marks_an_array_as_read_only():
    assert ExtensionArray._readonly is False
