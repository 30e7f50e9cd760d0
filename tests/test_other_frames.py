"""Polars' and PyArrow's frames give what pandas' do."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import fuzzy_data

import fuzzymodels as fm


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_columns_are_matched_by_name(pupils, make):
    X, y = pupils
    model = fm.TanakaRegressor().fit(make(X.to_dict("list")), y.set_axis(y.index + 100))
    assert model.terms_ == ["intercept", *X]
    expected = fm.TanakaRegressor().fit(X, y).predict(X)
    assert fm.squared_distance(model.predict(make(X.iloc[:, ::-1].to_dict("list"))), expected).max() < 1e-20
    with pytest.raises(fm.InputError, match="lacks the columns"):
        model.predict(make(X.add_prefix("other_").to_dict("list")))


def test_categories_names_and_nulls():
    frame = pl.DataFrame({"site": pl.Series(list("baba"), dtype=pl.Categorical), "load": [1, 2, 3, 5]})
    model = fm.TanakaRegressor().fit(frame, pl.Series("wear", [1.0, 4, 2, 7]))
    assert (model.terms_, model.output_name_) == (["intercept", "site=a", "site=b", "load"], "wear")
    with pytest.raises(fm.InputError, match="'load' has a missing value"):
        model.predict(pl.DataFrame({"site": ["a", "b"], "load": [1, None]}))


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, lambda frame: pl.from_arrow(pa.Table.from_pandas(frame))])
def test_fuzzy_columns_come_through_arrow(convert):
    X, y = fuzzy_data(0)
    model = fm.LeastSquaresRegressor().fit(X, y)
    assert (model.predict(convert(X)) == model.predict(X)).all()


def test_a_resampled_pipeline_gets_the_users_kind_of_frame(pupils):
    X, y = pupils
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame.select("creativity")), fm.TanakaRegressor())
    found = fm.compare({"m": pipeline}, pl.DataFrame(X.to_dict("list")), y, cv=2)
    expected = fm.compare({"m": fm.TanakaRegressor()}, X[["creativity"]], y, cv=2)
    pd.testing.assert_series_equal(found["TU"], expected["TU"])
