import pickle
from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import simulations
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import fuzzy_output

import fuzzymodels as fm
from fuzzymodels.analysis.permutations import Shuffler, encoded

MODELS = {"band": fm.TanakaRegressor(0.5), "squares": fm.LeastSquaresRegressor()}


def sites(rows=120, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.uniform(1, 3, rows), "site": pd.Categorical(random.choice(list("uvw"), rows))})
    return X, 2 * X.a + 0.5 * X.site.cat.codes + random.normal(0, 0.3, rows)


def test_intervals_cover_a_bands_spreads():
    truth = pd.Series([1, 0.5, 2, 0.3, -1, 0.2]).to_numpy()
    covered = pd.concat(simulations.covered("tanaka", 200, seed, truth) for seed in range(8))
    assert covered.xs("spread", level="part").mean() >= 0.9


def test_intervals_cover_spreads_that_the_least_observed_ones_set():
    keys = [("intercept", "left"), ("intercept", "right")]
    fits = (fm.bootstrap(fm.KaoChyuRegressor(), *simulations.scattered_data(40, seed), 39) for seed in range(5))
    ends = pd.concat(table.loc[keys] for table in fits)
    assert ((ends["low"] <= 0.5) & (ends["high"] >= 0.5)).mean() >= 0.9


def test_a_soft_band_that_covers_every_row_has_the_intervals_of_tanakas():
    X, y = simulations.band_data(40, 0)
    soft, hard = (fm.bootstrap(each, X, y, 9) for each in (fm.PetersRegressor(p0=1e8), fm.TanakaRegressor()))
    assert_allclose(soft[["low", "high"]], hard[["low", "high"]], atol=1e-4)


def test_a_bands_interval_is_the_hull_of_the_resamples_and_the_subsamples():
    X, y = simulations.band_data(100, 0)
    table, m = fm.bootstrap(fm.TanakaRegressor(), X, y, 39), round(100**0.7)
    subsamples = [np.random.default_rng(s).choice(100, m, replace=False) for s in np.random.SeedSequence(0).spawn(78)]
    fits = [fm.TanakaRegressor().fit(X.iloc[rows], y.iloc[rows]).estimates_ for rows in subsamples[39:]]
    reach = m / (100 - m) * np.sort(np.abs(fits - table["estimate"].to_numpy()), axis=0)[37]
    middle, expansion = table.draws.median(), np.sqrt(100 / 99) * stats.t.ppf(0.975, 99) / stats.norm.ppf(0.975)
    expanded = middle + expansion * (table.draws.max() - middle)
    reflected = expansion * np.sort(np.abs(table.draws - table["estimate"]), axis=0)[37]
    reach = np.maximum(reach, reflected * (table.index.get_level_values("part") == "spread"))
    assert_allclose(table["high"], np.maximum(expanded, table["estimate"] + reach))
    assert (table.xs("spread", level="part")["low"] >= 0).all()


@pytest.mark.parametrize("estimator", [*MODELS.values(), fm.LeastAbsoluteRegressor(), fm.ChangLeeRegressor()], ids=repr)
def test_what_the_data_does_not_identify_has_no_interval(estimator, tmp_path):
    X, y = sites(40)
    aliased = ["intercept", "site=u", "site=v", "site=w"]
    fm.save(estimator.fit(X, y), tmp_path / "model.json")
    assert fm.load(tmp_path / "model.json").aliased_ == estimator.aliased_ == aliased
    centers = fm.bootstrap(estimator, X, y, 5).xs("center", level="part")
    assert centers.index[centers["identified"] == 0].tolist() == aliased
    assert centers.loc[aliased, ["low", "high", "std"]].isna().all(axis=None)
    assert centers.loc["a"].notna().all()


def test_aliases_are_exact_dependences_in_any_units():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": 1e9 * random.normal(size=50), "b": 1e-9 * random.normal(size=50)})
    X["year"], y = random.integers(1990, 2020, 50), fm.triangular(random.normal(size=50), 1)

    def aliased(X, **options):
        return fm.LeastSquaresRegressor(**options).fit(X, y).aliased_

    assert aliased(X.assign(square=X.year**2.0, cube=X.year**3.0)) == []
    assert aliased(X.assign(c=X.a / 1e9 - 3e9 * X.b)) == ["a", "b", "c"]
    assert aliased(X.assign(age=2020 - X.year, nothing=0.0)) == ["intercept", "year", "age", "nothing"]
    assert aliased(sites(50)[0], fit_intercept=False) == []
    signs = fm.LeastSquaresRegressor().fit(X.assign(sign=np.sign(X.a)), y)  # |sign| is the intercept's column
    assert {part for alias in signs.aliases_ for _, part in alias} == {"left", "right"}


def test_a_spread_that_no_row_of_a_weakest_fit_shows_has_no_interval():
    X, y = simulations.weakest_data(20, 0)
    X["small"] = np.random.default_rng(0).uniform(0, 0.1, 20)
    estimator, y = fm.TWRegressor(n_starts=2), fm.triangular(y.center, 1.0)
    table = fm.bootstrap(estimator, X, y, 3)
    assert set(table.index[table["low"].isna()]) == set(estimator.fit(X, y).unidentified_) != set()


def test_an_interval_ends_where_the_estimator_says_that_its_estimate_must():
    class Floored(fm.TanakaRegressor):
        def estimate_bounds(self):
            return super().estimate_bounds() | {("a", "center"): (1.99, 2.1)}

    X, y = simulations.band_data(30, 0)
    free, floored = (fm.bootstrap(kind(), X, y, 19) for kind in (fm.TanakaRegressor, Floored))
    ends = ["low", "high"]
    assert free.loc[("a", "center"), "low"] < 1.99 < 2.1 < free.loc[("a", "center"), "high"]
    assert floored.loc[("a", "center"), ends].tolist() == [1.99, 2.1]
    assert floored.contrast({"a": -2}).loc["center", ends].tolist() == [-4.2, -3.98]
    assert free.xs("spread", level="part")["low"].min() == 0
    assert fm.bootstrap(fm.ChangLeeRegressor(), X, y, 19).xs("spread", level="part")["low"].min() < 0


@pytest.mark.parametrize(
    ("estimator", "bounded"),
    [
        (fm.CenterRangeRegressor(), {"left", "right"}),
        (fm.CenterRangeRegressor(nonnegative=False), set()),
        (fm.OptimalHRegressor(), {"spread", "optimum"}),
        (fm.LeastSquaresRegressor(formula="I(a**k)", parameters={"k": (1, 2)}), {"left", "right", "parameter"}),
    ],
    ids=["ranges", "free ranges", "optimal h", "parameter"],
)
def test_an_estimator_knows_which_of_its_estimates_are_bounded(estimator, bounded):
    bounds = estimator.fit(*simulations.fuzzy_data(12, 0)).estimate_bounds()
    assert {part for _, part in bounds} == bounded
    assert all(low <= estimator.estimates()[key] <= high for key, (low, high) in bounds.items())


@pytest.mark.parametrize(("prove", "in_refits"), [("auto", False), (True, True)])
def test_refits_make_only_a_proof_that_was_asked_for(prove, in_refits):
    seen = []

    class Watched(fm.TWRegressor):
        def fit(self, X, y):
            seen.append(self.prove)
            return super().fit(X, y)

    X, y = simulations.weakest_data(10, 0)
    fm.bootstrap(Watched(prove=prove), X, y, 2)
    fm.significance(Watched(prove=prove), X, y, 1)
    fm.compare([Watched(prove=prove)], X, y, cv=2)
    fm.compare([Watched(prove=prove)], X, y)
    assert seen == [prove, *[in_refits] * 6, prove]


def test_the_mean_of_a_few_rows_has_students_interval():
    y = stats.norm.ppf((np.arange(8) + 0.5) / 8)
    table = fm.bootstrap(fm.LeastSquaresRegressor(fit_intercept=False), np.ones((8, 1)), y, 399)
    width = (table["high"] - table["low"]).iloc[0]
    assert width == pytest.approx(2 * stats.t.ppf(0.975, 7) * stats.sem(y), rel=0.1)


def test_a_contrast_has_the_standard_error_of_least_squares():
    X, y = sites()
    table = pickle.loads(pickle.dumps(fm.bootstrap(fm.LeastSquaresRegressor(), X, y, 300)))
    design = np.c_[np.ones(len(y)), X.a, X.site == "v", X.site == "w"]
    slopes, squares, *_ = np.linalg.lstsq(design, y)
    error = np.sqrt(squares[0] / (len(y) - 4) * np.linalg.inv(design.T @ design)[3, 3])
    difference = table.contrast({"site=w": 1, "site=u": -1}).loc["center"]
    assert difference["estimate"] == pytest.approx(slopes[3])
    assert difference["std"] == pytest.approx(error, rel=0.15)
    assert difference["high"] - difference["low"] == pytest.approx(2 * 1.96 * error, rel=0.2)
    assert table.contrast({"intercept": 1, "site=u": 1}).loc["center", "identified"]
    assert np.isnan(table.contrast({"site=w": 1, "site=u": 1}).loc["center", "low"])
    assert table.draws["a", "center"].std() == pytest.approx(table.loc[("a", "center"), "std"])
    for weights, message in [({"site=x": 1}, "site=x"), ({}, "dict of weights"), ({"a": "1"}, "weight of 'a'")]:
        with pytest.raises(fm.InputError, match=message):
            table.contrast(weights)


def test_a_resample_without_a_level_says_nothing_of_it():
    X, y = sites(30)
    X["site"] = pd.Categorical(["rare"] * 2 + ["common"] * 28)
    table = fm.bootstrap(fm.LeastSquaresRegressor(fit_intercept=False), X, y + 100, 60).xs("center", level="part")
    assert table.loc["site=rare", "resamples"] < table.loc["a", "resamples"] == 60
    assert table.loc["site=rare", "low"] > 90


def test_p_values_are_near_those_of_the_t_test_with_correlated_inputs():
    random = np.random.default_rng(4)
    X = pd.DataFrame({"a": random.normal(size=80)})
    X["b"] = 0.9 * X.a + random.normal(0, 0.4, 80)
    y = X.a + 0.3 * X.b + random.normal(size=80)
    design = np.c_[np.ones(80), X]
    slopes, squares, *_ = np.linalg.lstsq(design, y)
    t = slopes / np.sqrt(squares / 77 * np.diag(np.linalg.inv(design.T @ design)))
    found = fm.significance(fm.LeastSquaresRegressor(), X, y, 299)
    assert_allclose(found["p_value"], 2 * stats.t.sf(np.abs(t[1:]), 77), atol=0.07)


def test_each_order_is_drawn_as_often_as_it_is_likely():
    random, orders = np.random.default_rng(0), list(permutations(range(4)))
    shuffler = Shuffler(np.arange(4), *random.normal(0, 0.6, (2, 4, 2)))
    likelihoods = np.exp([(shuffler.values[list(order)] * shuffler.odds).sum() for order in orders])
    shares = likelihoods / likelihoods.sum()
    drawn = Counter(tuple(shuffler.shuffled(np.arange(4), random)) for _ in range(1500))
    assert stats.chisquare([drawn[order] for order in orders], 1500 * shares).pvalue > 0.01


@pytest.mark.parametrize("tie", [0, 3])
@pytest.mark.parametrize("levels", [None, 2, 5])
def test_a_shuffle_of_many_sorted_rows_keeps_the_tie_and_loses_the_rest(tie, levels):
    random = np.random.default_rng(0)
    other, own = random.normal(size=3000), np.sort(random.normal(size=3000))
    x = pd.Series(tie * other + own)
    column = pd.qcut(x, levels) if levels else x
    shuffler = Shuffler.of(encoded(column), [other] if tie else [], random)
    order = shuffler.shuffled(shuffler.shuffled(np.arange(3000), random), random)
    before = (column.cat.codes if levels else x).to_numpy()[shuffler.line]
    correlations = np.corrcoef([before, before[order], other[shuffler.line], own[shuffler.line]])
    assert correlations[1, 2] == pytest.approx(correlations[0, 2], abs=0.05)
    assert abs(correlations[1, 3]) < 0.06 < 0.2 < correlations[0, 3]


def test_the_test_keeps_its_level_and_has_power():
    rejected = pd.DataFrame([simulations.p_values("least-squares", seed)["ours"] <= 0.05 for seed in range(10)]).sum()
    assert rejected["cause"] >= 9
    assert rejected["echo"] + rejected["site"] <= 3


def test_an_input_is_tested_whole_in_any_form():
    X, y = sites(60)
    X["noise"], X["unused"] = fm.triangular(np.random.default_rng(5).uniform(1, 2, 60), 0.01), 1.0
    found = fm.significance(fm.LeastSquaresRegressor(formula="log(a) + site + noise"), X, y, 19)
    assert (found["p_value"] <= 0.05).to_dict() == {"a": True, "site": True, "noise": False}
    scaled = make_pipeline(make_column_transformer((StandardScaler(), ["a"])), fm.TanakaRegressor())
    assert fm.significance(scaled, X[["a", "site"]], y, 19, n_jobs=2)["p_value"].tolist() == [0.05, 1]
    twice = fm.significance(MODELS["squares"], X[["a", "a"]].to_numpy(), y.to_numpy(), 9)
    assert twice["p_value"].to_dict() == {"x0": 1, "x1": 1}


def test_rows_without_weight_take_no_part_in_the_test():
    X, y = sites(40)
    weighted = fm.significance(MODELS["band"], X, y, 9, sample_weight=np.arange(40) < 30)
    assert_allclose(weighted, fm.significance(MODELS["band"], X[:30], y[:30], 9), atol=1e-9)


def test_totals_do_not_grow_with_repeats():
    X, y = fuzzy_output(0)
    folds = list(KFold(4).split(X))
    once, thrice = (fm.compare(MODELS, X, y, cv=folds * repeats).drop(columns="seconds") for repeats in (1, 3))
    pd.testing.assert_frame_equal(pd.DataFrame(once), pd.DataFrame(thrice))
    crisp = fm.compare(MODELS["squares"], X, y.center, cv=folds * 3)
    assert crisp["left_out"].item() == f"credibility {len(y)}"
    assert not {"error_index", "similarity", "distance_criterion", "area_error"} & set(crisp.columns)


def test_differences_are_the_corrected_resampled_t_tests():
    X, y = fuzzy_output(0)
    cv = RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
    table = fm.compare(MODELS, X, y, cv=cv)
    band, squares = (-cross_val_score(model, X, y, cv=cv, scoring=fm.scorer("TU")) for model in MODELS.values())
    assert_allclose(table.folds.loc["band", "TU"], band)
    error = np.sqrt((1 / 10 + 1 / 4) * np.var(band - squares, ddof=1))
    assert_allclose(table.differences("TU"), [[band.mean(), np.mean(band - squares), error], [squares.mean(), 0, 0]])
    assert table.differences("TU", against="band").loc["squares", "difference"] < 0
    with pytest.raises(fm.InputError, match="cv="):
        fm.compare(MODELS, X, y).differences()
    with pytest.raises(fm.InputError, match="larger folds"):
        fm.compare(MODELS, X[:8], y[:8], cv=LeaveOneOut()).differences()
