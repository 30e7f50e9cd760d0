"""Forecasts and backtests agree with regressions that are built by hand from shifted columns."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fuzzymodels as fm

N = 48
DAYS = pd.date_range("2024-01-01", periods=N + 3, name="day")


def walk(index=DAYS[:N]):
    return pd.Series(20 + np.random.default_rng(0).normal(size=len(index)).cumsum(), index=index, name="load")


def ranges(index=DAYS[:N]):
    centers, half = walk(index), np.random.default_rng(1).uniform(1, 2, len(index))
    return pd.Series(fm.interval(centers - half, centers + half), index=index, name="load")


def prices(index=DAYS):
    return pd.DataFrame({"price": np.random.default_rng(2).uniform(size=len(index))}, index=index)


def least_squares(*settings, **options):
    return fm.Forecaster(fm.LeastSquaresRegressor(), *settings, **options)


def vertices(series):
    return np.array(series.array.vertices)


@pytest.mark.parametrize("differences", [0, 1])
@pytest.mark.parametrize("estimator", [fm.LeastSquaresRegressor(), make_pipeline(StandardScaler(), LinearRegression())])
def test_each_step_is_a_regression_on_shifted_columns(estimator, differences):
    y, X = walk(), prices()
    forecasts = fm.Forecaster(estimator, [1, 2, 7], 3, differences).fit(y, X).forecast(X)
    assert forecasts.index.equals(DAYS[N:])
    assert (forecasts.name, forecasts.index.name) == ("load", "day")
    z = y.reindex(DAYS)
    for k in (1, 2, 3):
        base = z.shift(k) if differences else 0 * X["price"]
        recent = z.diff() if differences else z
        columns = [recent.shift(k), recent.shift(k + 1), (z - base).shift(7), X["price"]]
        table = pd.concat([z - base, *columns], axis=1).assign(one=1)
        known = table.dropna().to_numpy()
        slopes = np.linalg.lstsq(known[:, 1:], known[:, 0])[0]
        expected = base.iloc[N + k - 1] + table.to_numpy()[N + k - 1, 1:] @ slopes
        assert forecasts.iloc[k - 1].center == pytest.approx(expected)


@pytest.mark.parametrize(("lags", "differences", "trend"), [([4], 0, 0), ([1, 4], 0, 0), ([4], 1, 0.5)])
def test_a_season_repeats_beyond_its_own_length(lags, differences, trend):
    exact = np.tile([3.0, 9, 4, 1], 10) + trend * np.arange(40)
    forecasts = least_squares(lags, 9, differences).fit(exact[:31]).forecast()
    assert_allclose(forecasts.array.center, exact[31:], atol=1e-6)
    assert forecasts.index.tolist() == list(range(31, 40))


def test_differences_do_not_add_up_spreads():
    y = pd.Series(fm.triangular(2.0 * np.arange(12), 1.5))
    forecasts = least_squares(1, 3, 1).fit(y).forecast()
    assert_allclose(forecasts.array.center, [24, 26, 28], atol=1e-6)
    assert_allclose(forecasts.array.spread, 1.5, atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "is_fuzzy"),
    [
        (fm.TanakaRegressor(), True),
        (fm.OptimalHRegressor(), True),
        (fm.CenterRangeRegressor(), True),
        (fm.SavicPedryczRegressor(), False),
    ],
)
def test_the_lags_are_fuzzy_if_the_estimator_takes_that(estimator, is_fuzzy):
    y = ranges()
    forecaster = fm.Forecaster(estimator, 1, 2).fit(y)
    lagged = y.array if is_fuzzy else y.array.center
    expected = estimator.fit(pd.DataFrame({"x": lagged[:-2]}), y.array[2:]).predict(pd.DataFrame({"x": lagged}))
    assert_allclose(forecaster.forecast().iloc[1].vertices, expected[-1].vertices)
    assert_allclose(vertices(forecaster.fitted_values(y, step=2)), expected[:-2].vertices)


INDEXES = {
    "years": pd.Index(range(1900, 2000, 5)),
    "quarters": pd.period_range("2020Q1", periods=20, freq="Q"),
    "every other month": pd.period_range("2020-01", periods=40, freq="M")[::2],
    "mid-month": pd.date_range("2020-01-15", periods=20, freq=pd.DateOffset(months=1)),
    "summer time": pd.date_range("2024-03-14", periods=20, tz="Europe/Oslo"),
    "hours in summer time": pd.date_range("2024-03-30 10:00", periods=20, freq="h", tz="Europe/Oslo"),
} | {freq: pd.date_range("2021-01-01", periods=20, freq=freq) for freq in ("B", "W", "ME", "BME", "QS", "YE", "15min")}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_the_labels_continue_also_after_saving_and_a_gap_is_named(index, tmp_path):
    y = walk(pd.Index(index[:17].tolist()))  # a list has no frequency
    forecaster = least_squares(2, 3).fit(y)
    fm.save(forecaster, tmp_path / "model.json")
    for each in (forecaster, fm.load(tmp_path / "model.json")):
        assert each.forecast().index.tolist() == index[17:].tolist()
    with pytest.raises(fm.InputError, match=r"gap|unevenly"):
        least_squares().fit(y.drop(index[9]))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([0, 1, 2, 2, 3, 4], "2024-01-03 twice"),
        ([0, 1, 3, 2, 4, 5], "2024-01-03 comes after 2024-01-04"),
        ([0, 1, 2, 4, 5, 6], "2024-01-04 is missing between 2024-01-03 and 2024-01-05"),
    ],
)
def test_a_broken_index_is_refused_with_the_date(rows, message):
    y = walk().iloc[rows]
    with pytest.raises(fm.InputError, match=message):
        least_squares().fit(y)
    with pytest.raises(fm.InputError, match=message):
        fm.backtest(least_squares(), y, start=4)


def test_trading_days_are_consecutive():
    days = pd.bdate_range("2024-01-01", periods=34).delete([10, 31])
    y, X = walk(days[:30]), prices(days)
    forecaster = least_squares(2, 2, consecutive=True)
    assert forecaster.fit(y).forecast().index.tolist() == [pd.Timestamp("2024-02-13"), pd.Timestamp("2024-02-14")]
    forecasts = forecaster.fit(y, X).forecast(X)
    assert forecasts.index.equals(days[30:])
    by_position = least_squares(2, 2).fit(y.to_numpy(), X.to_numpy()[:30]).forecast(X.to_numpy()[30:])
    assert_allclose(vertices(forecasts), vertices(by_position))


def test_newer_observations_need_no_refit():
    y = walk()
    forecaster = least_squares(3).fit(y[:40])
    fitted = forecaster.estimators_[0]
    expected = fitted.intercept_.center + fitted.coef_.center @ y.to_numpy()[[41, 40, 39]]
    for newer in (y[:42], y[40:42], y[39:42]):
        forecasts = forecaster.forecast(y=newer)
        assert (forecasts.index[0], forecasts.iloc[0].center) == (DAYS[42], pytest.approx(expected))
    with pytest.raises(fm.InputError, match="2024-02-10 is missing"):
        forecaster.forecast(y=y[41:43])
    with pytest.raises(fm.InputError, match="labelled like"):
        forecaster.forecast(y=[1.0, 2, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: least_squares(0).fit(walk()), "at least one lag"),
        (lambda: least_squares([1, 0]).fit(walk()), "Each lag"),
        (lambda: least_squares(1, 0).fit(walk()), "steps must"),
        (lambda: least_squares(1, 1, 2).fit(walk()), "differences must"),
        (lambda: least_squares([1, 47]).fit(walk()), "at least 49 observations"),
        (lambda: least_squares().fit(walk().mask(DAYS[:N] == "2024-01-09")), "missing value.*2024-01-09"),
        (lambda: least_squares().fit(prices().assign(b=1), walk()), "It comes first"),
        (lambda: least_squares().fit(walk(), prices()[1:]), "X has no row for 2024-01-01"),
        (lambda: least_squares().fit(walk(), prices()).forecast(), "needs X for 2024-02-18"),
        (lambda: least_squares().fit(walk(), prices()).forecast(prices()[:1]), "no row for 2024-02-18"),
        (lambda: least_squares().fit(walk()).forecast(walk()), "as y="),
        (lambda: least_squares().fit(walk(), prices().set_axis(["lag_1"], axis=1)), "name of a lag"),
        (lambda: fm.Forecaster(LinearRegression()).fit(ranges()), "predicts crisp"),
        (lambda: fm.Forecaster(fm.TanakaRegressor).fit(walk()), "needs an estimator"),
        (lambda: fm.export(least_squares(), prices(), walk(), "model.lp"), "not Forecaster"),
        (lambda: fm.backtest(fm.TanakaRegressor(), walk()), "needs a forecaster"),
        (lambda: fm.backtest(least_squares(1, 3), walk(), start=46), "too few"),
        (lambda: fm.backtest({"long": least_squares(9)}, walk(), start=5), "long: .* at least 11"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(fm.InputError, match=message):
        call()


@pytest.mark.parametrize(
    "analysis",
    [fm.compare, fm.bootstrap, fm.significance, fm.calibrate, lambda f, X, y: fm.ConformalRegressor(f).fit(X, y)],
)
def test_analyses_of_independent_rows_refuse_a_forecaster(analysis):
    with pytest.raises(fm.InputError, match=r"independent.*Forecaster.*fm\.backtest"):
        analysis(least_squares(), prices()[:N], walk())


def test_the_summary_has_every_step_in_every_format():
    forecaster = fm.Forecaster(fm.TanakaRegressor(), 2, 2).fit(ranges())
    summary, last = forecaster.summary(), forecaster.estimators_[1].summary()
    assert "48 periods up to 2024-02-17" in summary
    assert last in summary
    for export in ("to_latex", "to_markdown", "to_html"):
        assert getattr(last, export)(float_format=".1f").strip() in getattr(summary, export)(float_format=".1f")


@pytest.mark.parametrize("estimator", [fm.OptimalHRegressor(), fm.CenterRangeRegressor()])
def test_a_saved_forecaster_forecasts_alike_and_notices_damage(estimator, tmp_path):
    y, X, path = ranges(), prices(), tmp_path / "model.json"
    forecaster = fm.Forecaster(estimator, [1, 7], 2, 1).fit(y[:40], X)
    fm.save(forecaster, path)
    loaded = fm.load(path)
    assert loaded.summary() == forecaster.summary()
    assert loaded.forecast(X, y=y[40:43]).equals(forecaster.forecast(X, y=y[40:43]))
    assert loaded.fit(y, X).forecast(X).equals(forecaster.fit(y, X).forecast(X))
    document = json.loads(path.read_text(encoding="utf-8"))
    path.write_text(json.dumps(document | {"steps": document["steps"][::-1]}), encoding="utf-8")
    with pytest.raises(fm.InputError, match="checksum"):
        fm.load(path)


class Subclass(fm.Forecaster):
    """A backtest can only call the public methods of a subclass."""


@pytest.mark.parametrize("kind", [fm.Forecaster, Subclass])
@pytest.mark.parametrize("differences", [0, 1])
def test_a_backtest_is_a_loop_of_fits_to_the_past(kind, differences):
    y, X = ranges(), prices()
    forecaster = kind(fm.CenterRangeRegressor(), [1, 7], 2, differences)
    table = fm.backtest(forecaster, y, X, start=40, every=2)
    assert table.predictions.index.unique("origin").equals(DAYS[39:46:2])
    by_hand = np.array([vertices(forecaster.fit(y[:n], X).forecast(X)) for n in range(40, 47, 2)])
    for step in (1, 2):
        predicted, observed = by_hand[:, :, step - 1].T, vertices(y[39 + step : 46 + step : 2])
        assert_allclose(vertices(table.predictions.xs(step, level="step")), predicted)
        errors, unchanged = (np.square(each - observed)[[0, 3]].sum() for each in (predicted, vertices(y[39:46:2])))
        assert table["theil_u"][step] == pytest.approx(np.sqrt(errors / unchanged))
        assert table["coverage"][step] == np.mean((predicted[0] <= observed[0]) & (observed[3] <= predicted[3]))


def test_a_backtest_never_sees_the_future():
    y, forecaster = walk(), fm.Forecaster(fm.TanakaRegressor(), [1, 2, 3, 7], 4, 1)
    changed = y.mask(y.index > DAYS[41], 1000.0)
    first, second = (fm.backtest(forecaster, each, start=41).predictions for each in (y, changed))
    assert first[: DAYS[41]].equals(second[: DAYS[41]])
    assert not first[DAYS[42]].equals(second[DAYS[42]])


class NoChange:
    steps = 1

    def fit(self, y, X):
        self.last = y.iloc[-1]

    def forecast(self, X):
        return [self.last]


def test_several_forecasters_share_a_table_on_any_number_of_jobs():
    def bias(y, predicted):
        return np.mean(predicted.center - y.center)

    y, models = walk(), {"still": NoChange(), "AR": least_squares(1, 2)}
    table = fm.backtest(models, y, start=44, criteria=["r2", bias])
    assert table.index.tolist() == [("still", 1), ("AR", 1), ("AR", 2)]
    assert table.loc[("still", 1), ["theil_u", "bias"]].tolist() == pytest.approx([1, -y.diff()[44:47].mean()])
    assert table.predictions["AR"].equals(fm.backtest(models["AR"], y, start=44, n_jobs=2).predictions)
    assert pickle.loads(pickle.dumps(table)).predictions.equals(table.predictions)


def drawn(*arguments, **options):
    ax = fm.plot_series(*arguments, ax=Figure().subplots(), **options)
    ax.figure.draw_without_rendering()
    return {line.get_label(): pd.Series(line.get_ydata(), index=line.get_xdata()) for line in ax.lines}


def test_the_plot_puts_each_prediction_at_its_target():
    y, forecaster = ranges(), fm.Forecaster(fm.TanakaRegressor(), 2, 3)
    lines = drawn(forecaster.fit(y), y, last=10)
    assert lines["fit"].index.tolist() == lines["observed"].index.tolist() == DAYS[38:48].tolist()
    assert lines["forecast"].to_dict() == fm.defuzzify(forecaster.forecast(), "center").to_dict()
    assert drawn(forecaster.forecast())["forecast"].equals(lines["forecast"])
    predictions = fm.backtest(forecaster, y, start=43).predictions
    assert drawn(predictions, y, step=2)["2-step forecast"][DAYS[44]] == predictions[DAYS[42], 2].center
