"""The command `forecast` reads dates as people write them, and gives the library's numbers."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fuzzymodels as fm
from fuzzymodels.cli import main

DAYS = pd.date_range("2024-01-25", periods=14)
MONTHS = pd.date_range("2022-11-01", periods=14, freq="MS")
HOURS = pd.date_range("2024-01-25 08:00", periods=14, freq="h")
SALES = np.random.default_rng(0).uniform(5, 9, 14).round(2)


@pytest.fixture
def forecast(tmp_path, capsys):
    def run(columns, *options):
        pd.DataFrame(columns).to_csv(tmp_path / "sales.csv", index=False)
        status = main(["forecast", str(tmp_path / "sales.csv"), "--target", "sales", *map(str, options)])
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


DAY_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y"]
DAY_FORMS += ["%dth of %B %Y", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00+01:00"]


@pytest.mark.parametrize(
    ("labels", "following"),
    [
        *((DAYS.strftime(form), "2024-02-08") for form in DAY_FORMS),
        *((MONTHS.strftime(form), "2024-01") for form in ("%Y-%m", "%m/%Y", "%B %Y", "%b-%y", "%YM%m", "%Y%m")),
        *((HOURS.strftime(form), "2024-01-25 22:00:00") for form in ("%Y-%m-%dT%H:%M", "%m/%d/%Y %I:%M:%S %p")),
        (HOURS.strftime("%Y-%m-%dT%H:%M+01:00"), "2024-01-25 21:00:00+00:00"),
        (HOURS.strftime("%Y-%m-%d %H:%M:%S UTC"), "2024-01-25 22:00:00+00:00"),
        (pd.period_range("2020Q1", periods=14, freq="Q").strftime("Q%q %Y"), "2023Q3"),
        (pd.date_range("2020-11-02", periods=14, freq="7D").strftime("%G-W%V"), "2021-02-08"),
        (range(2001, 2015), "2015"),
    ],
)
def test_dates_are_read_as_people_write_them(forecast, labels, following):
    label, center, *_ = forecast({"sales": SALES, "Date": labels}).splitlines()[1].split(",")
    assert label == following
    assert float(center) == fm.Forecaster(fm.TanakaRegressor()).fit(SALES).forecast().iloc[0].center


def test_a_day_and_a_month_are_never_guessed(forecast):
    columns = {"Datum": MONTHS.strftime("%d/%m/%Y"), "sales": SALES}
    assert "'01/11/2022' could be 01 November 2022 or 11 January 2022" in forecast(columns)
    assert "\n2024-01-01," in forecast(columns, "--date-order", "dmy")
    columns = {"date": pd.date_range("2024-03-13", periods=14).strftime("%y-%m-%d"), "sales": SALES}
    assert "24 March 2013 or 13 March 2024" in forecast(columns)
    assert "\n2024-03-27," in forecast(columns, "--date-order", "ymd")


def test_a_broken_series_is_refused_with_its_place(forecast):
    dates = DAYS.strftime("%Y-%m-%d").tolist()
    assert "'2024-02-30' after '2024-02-06'" in forecast({"date": [*dates[:-1], "2024-02-30"], "sales": SALES})
    assert "2024-02-06 comes after 2024-02-07" in forecast({"date": dates[::-1], "sales": SALES})
    assert "Name one with --label" in forecast({"year": 2024, "month": range(14), "sales": SALES})
    holed = {"date": dates, "sales": np.where(DAYS == "2024-02-01", np.nan, SALES)}
    assert "Row 9" in forecast(holed)
    assert "2024-02-01 is missing" in forecast(holed, "--drop-missing")
    assert "\n2024-02-08," in forecast(holed, "--drop-missing", "--consecutive")


def test_the_last_rows_hold_the_future_of_other_inputs(forecast, tmp_path):
    low = np.r_[SALES[:12], np.nan, np.nan]
    columns = {"date": DAYS, "sales_min": low, "sales_max": 1.5 * low, "price": SALES[::-1]}
    options = ["--features", "price", "--lags", "2", "--model", "least-squares"]
    forecast(columns, *options, "--steps", 2, "-o", tmp_path / "next.xlsx", "--plot", tmp_path / "next.png")
    y, X = pd.Series(fm.interval(low, 1.5 * low), DAYS)[:12], pd.DataFrame({"price": SALES[::-1]}, DAYS)
    expected = fm.Forecaster(fm.LeastSquaresRegressor(), 2, 2).fit(y, X).forecast(X)
    assert_allclose(fm.read_table(tmp_path / "next.xlsx")["sales"].array.vertices, expected.array.vertices)
    assert (tmp_path / "next.png").read_bytes().startswith(b"\x89PNG")
    assert "leave sales empty" in forecast(columns, *options, "--steps", 3)


def test_a_backtest_prints_the_librarys_table(forecast):
    printed = forecast({"sales": SALES}, "--steps", 2, "--backtest", "--start", 9, "--format", "csv")
    expected = fm.backtest(fm.Forecaster(fm.TanakaRegressor(), 1, 2), SALES, start=9)
    assert_allclose(pd.read_csv(io.StringIO(printed))[["theil_u", "TU"]], expected[["theil_u", "TU"]])
    assert "needs --backtest" in forecast({"sales": SALES}, "--start", 9)
