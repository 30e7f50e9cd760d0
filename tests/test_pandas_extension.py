"""The parts of pandas' own suite that apply: fuzzy numbers have no order."""

import numpy as np
import pandas as pd
import pytest
from pandas.tests.extension import base
from pandas.tests.extension.conftest import *  # noqa: F403

import fuzzymodels as fm

A, B, C = fm.triangular(1, 1), fm.trapezoidal(2, 3, 0, 1), fm.interval(4, 5)


def array(*numbers):
    return fm.FuzzyArray._from_sequence(numbers)


@pytest.fixture
def dtype():
    return fm.FuzzyDtype()


@pytest.fixture
def data():
    return fm.trapezoidal(np.arange(10), np.arange(10) + 0.5, 1, 2)


@pytest.fixture
def data_missing():
    return array(np.nan, A)


@pytest.fixture
def data_for_sorting():
    return array(B, C, A)


@pytest.fixture
def data_missing_for_sorting():
    return array(B, np.nan, A)


@pytest.fixture
def data_for_grouping():
    return array(B, B, np.nan, np.nan, A, A, B, C)


@pytest.fixture
def na_cmp():
    return lambda a, b: a != a and b != b


@pytest.fixture(params=[None, lambda x: x])
def sort_by_key(request):
    return request.param


class TestFuzzyArray(
    base.BaseCastingTests,
    base.BaseConstructorsTests,
    base.BaseDtypeTests,
    base.BaseGetitemTests,
    base.BaseGroupbyTests,
    base.BaseIndexTests,
    base.BaseInterfaceTests,
    base.BaseMethodsTests,
    base.BaseMissingTests,
    base.BasePrintingTests,
    base.BaseReshapingTests,
    base.BaseSetitemTests,
):
    test_combine_le = test_searchsorted = test_json_roundtrip = None

    # pandas expects a type that has no float() to refuse these two.
    def test_round(self, data):
        assert list((data + 0.01).round(1)) == list(data)

    def test_in_numeric_groupby(self, data_for_grouping):
        frame = pd.DataFrame({"key": [1, 1, 2, 2, 3, 3, 1, 4], "fuzzy": data_for_grouping, "crisp": 1})
        assert frame.groupby("key").sum()["fuzzy"].tolist() == [B + B + B, 0, A + A, C]
        assert list(frame.groupby("key").sum(numeric_only=True)) == ["crisp"]
