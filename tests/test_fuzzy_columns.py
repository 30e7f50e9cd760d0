"""Sums, summaries and functions of fuzzy columns, and their way through Arrow."""

import operator

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from support import random_trapezoids

import fuzzymodels as fm


@pytest.fixture
def frame():
    y = fm.triangular([1, 3, 8, np.nan], [1, 2, 3, 1], [0, 4, 2, 1])
    return pd.DataFrame({"site": list("aabb"), "x": [1.26, 2, 3, 4], "y": y})


def test_a_running_sum_of_a_column_with_a_scale_ends_in_its_sum():
    column = pd.Series(fm.on_scale(fm.triangular([2.0, 3.0, 5.0], 1), "log"))
    assert column.cumsum().iloc[-1].parts == pytest.approx(column.sum().parts)


def test_sums_and_means(frame):
    assert (frame["y"].sum(), frame["y"].mean()) == (fm.triangular(12, 6), fm.triangular(4, 2))
    assert (np.sum(frame["y"]), np.mean(frame["y"].array)) == (fm.triangular(12, 6), fm.triangular(4, 2))
    assert pd.isna(frame["y"].sum(skipna=False)) and pd.isna(frame["y"][:0].mean())
    assert frame[["x", "y"]].sum()["y"] == fm.triangular(12, 6)
    assert frame.groupby("site").sum()["y"].tolist() == [fm.triangular(4, 3, 4), fm.triangular(8, 3, 2)]
    assert frame.groupby("site")["y"].mean()["a"] == fm.triangular(2, 1.5, 2)


def test_describe(frame):
    assert_allclose(frame["x"].astype("fuzzy").fuzzy.describe().array.center, frame["x"].describe())
    table = frame.fuzzy.describe()
    assert list(table) == ["x", "y"]
    assert table["y"][["count", "mean", "50%"]].tolist() == [3, fm.triangular(4, 2), fm.triangular(3, 2, 4)]
    for by_site in (frame.fuzzy.describe(by="site")["y"], frame["y"].fuzzy.describe(by=frame["site"])):
        assert (by_site["a", "mean"], by_site["b", "count"]) == (fm.triangular(2, 1.5, 2), 1)


def test_round(frame):
    number, rounded = fm.triangular(1.26, 0.44), fm.triangular(1.3, 0.4)
    frame.loc[0, "y"] = number
    assert round(number, 1) == np.round(frame["y"].array, 1)[0] == frame["y"].fuzzy.round(1)[0] == rounded
    assert frame.fuzzy.round(1).loc[0].tolist() == ["a", 1.3, rounded]
    assert frame.loc[0, "y"] == number


def grid(number, h):
    low, high = number.cut(h)
    return np.r_[np.linspace(low, high, 41), np.clip(0, low, high)]


@pytest.mark.parametrize(
    ("function", "low"),
    [
        *((function, 1.5) for function in (np.log, np.sqrt, np.reciprocal, lambda v: v**-1.5, lambda v: 3 / v)),
        *((function, -4) for function in (np.exp, np.square, lambda v: v**2, lambda v: v**3, lambda v: 0.5**v)),
    ],
)
def test_functions_are_exact_in_core_and_support(function, low):
    numbers = random_trapezoids(np.random.default_rng(0), 30, low)
    for number, result in zip(numbers, function(pd.Series(numbers)), strict=True):
        assert_allclose(function(number).parts, result.parts, atol=1e-12)
        for h in (0, 1):
            values = function(grid(number, h))
            assert_allclose(result.cut(h), (values.min(), values.max()), atol=1e-12)


@pytest.mark.parametrize(("operation", "first", "second"), [(operator.truediv, -4, 1.5), (operator.pow, 1.1, -3)])
def test_quotients_and_powers_of_two_fuzzy_numbers(operation, first, second):
    random = np.random.default_rng(1)
    a, b = random_trapezoids(random, 30, first), random_trapezoids(random, 30, second)
    for row, result in enumerate(operation(a, b)):
        for h in (0, 1):
            values = operation(grid(a[row], h)[:, None], grid(b[row], h))
            assert_allclose(result.cut(h), (values.min(), values.max()), atol=1e-9)


def test_functions_outside_their_domain(frame):
    with pytest.raises(fm.InputError, match=r"log .* \[0, 1\] at position 0"):
        np.log(frame["y"])
    for divide in (lambda: 1 / frame["y"], lambda: frame["y"] / 0, lambda: frame["y"] ** -2):
        with pytest.raises(ZeroDivisionError):
            divide()
    assert np.sqrt(frame["y"]).isna().tolist() == (frame["y"] ** 0).isna().tolist() == [False, False, False, True]
    assert (np.array([1, 2]) * fm.triangular(1, 1)).tolist() == [fm.triangular(1, 1), fm.triangular(2, 2)]


def test_parquet_round_trip(frame, tmp_path):
    frame = frame.astype({"site": "category"}).set_axis(list("pqrs"))
    frame.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), frame)
    pd.testing.assert_frame_equal(fm.read_table(tmp_path / "t.parquet", drop_missing=True), frame[:3])
    assert pq.read_table(tmp_path / "t.parquet")["y"][1].as_py() == {
        "core_low": 3,
        "core_high": 3,
        "left": 2,
        "right": 4,
    }


def test_equal_numbers_are_counted_together():
    column = pd.Series(fm.triangular([1, 2, 1, 1], [0.5, 0.5, 0.5, 1])).reindex(range(5))
    assert column.value_counts().tolist() == [2, 1, 1]
    assert column.value_counts().index[0] == fm.triangular(1, 0.5)
    assert column.value_counts(dropna=False).sum() == 5


def test_a_column_shifts_differs_and_accumulates_as_its_scalars_do():
    a, b, c = fm.triangular(1, 0.5, 1), fm.interval(2, 4), fm.trapezoidal(5, 6, 1, 2)
    column = pd.Series([a, b, None, c], dtype="fuzzy")

    def holds(result, expected):
        return result.equals(pd.Series(expected, dtype="fuzzy"))

    assert holds(column.shift(), [None, a, b, None])
    assert holds(column.diff(2), [None, None, None, c - b])
    assert holds(column.cumsum(), [a, a + b, None, a + b + c])
    assert holds(column.cumsum(skipna=False), [a, a + b, None, None])
    assert holds(column.groupby([0, None, 1, 0]).cumsum(), [a, None, None, a + c])
    assert holds(column.fuzzy.rolling(2).sum(), [None, a + b, None, None])
    means = column.to_frame("y").assign(x=[1, 3, 5, 9]).fuzzy.rolling(2, min_periods=1).mean()
    assert holds(means["y"], [a, (a + b) / 2, b, c])
    assert means["x"].tolist() == [1, 2, 4, 7]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_mapped_terms_are_fuzzy_or_say_how_to_become_so(dtype):
    terms = {"low": fm.triangular(1, 1), "high": fm.triangular(3, 2)}
    mapped = pd.Series(["low", "high", "low"], dtype=dtype, name="rating").map(terms)
    assert mapped.fuzzy.rolling(2).mean()[1] == fm.triangular(2, 1.5)
    if dtype == "category":
        with pytest.raises(fm.InputError, match=r"astype\('fuzzy'\)"):
            fm.LeastSquaresRegressor().fit(mapped, [1, 2, 1])
        mapped = mapped.astype("fuzzy")
    assert fm.LeastSquaresRegressor().fit(mapped, [1, 2, 1]).fuzzy_terms_ == ["rating"]
