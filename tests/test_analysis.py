import io

import joblib
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import crisp_data, fuzzy_data, fuzzy_output, parts, tanaka_by_scipy

import fuzzymodels as fm

MODELS = {"tanaka": fm.TanakaRegressor(0.5), "least squares": fm.LeastSquaresRegressor()}


def test_compare_in_sample_and_held_out():
    X, y = fuzzy_output(0)
    table = fm.compare(MODELS, X, y)
    assert table.loc["tanaka", "objective"] == pytest.approx(tanaka_by_scipy(X, y, 0.5))
    assert table.loc["tanaka", "coverage"] == 1
    assert set(fm.metrics.CRITERIA) | {"seconds"} <= set(table.columns)
    held_out = fm.compare(MODELS, X, y, cv=5, n_jobs=2)
    by_sklearn = cross_val_score(MODELS["tanaka"], X, y, cv=KFold(5), scoring=fm.scorer("MDM"))
    assert held_out.loc["tanaka", "MDM"] == pytest.approx(by_sklearn.mean())


def test_compare_takes_solvers_pipelines_and_crisp_models(pupils, solver):
    table = fm.compare({"m": make_pipeline(StandardScaler(), fm.TanakaRegressor())}, *pupils, solvers=[solver])
    assert table.loc[f"m on {solver}", "solver"] == solver
    table = fm.compare([LinearRegression(), fm.LeastSquaresRegressor()], *pupils, sample_weight=np.arange(28))
    assert table["r2"].iloc[0] == pytest.approx(table["r2"].iloc[1])
    assert "credibility 27" in table["left_out"].iloc[0]
    with pytest.raises(fm.InputError, match=r"^peters: Column 'a' is fuzzy"):
        fm.compare("peters", *fuzzy_data(0))


def test_exports_keep_names_as_text(pupils):
    names = ["[a] 50% & $x_1^2$ \\input{b}", "a|b *c* <d>\nnext", "=1+1", "007"]
    table = fm.compare(dict.fromkeys(names, fm.TanakaRegressor()), *pupils)[["TU", "xu_li_error"]]
    assert r"{[}a{]} 50\% \& \$x\_1\textasciicircum{}2\$ \textbackslash{}input\{b\} & 13.0749" in table.to_latex()
    assert r"xu\_li\_error" in table.to_latex()
    markdown = table.to_markdown().splitlines()
    assert len(markdown) == 6
    assert r"a\|b \*c\* \<d\> next" in markdown[3]
    assert "| 007 " in markdown[5]
    assert pd.read_csv(io.StringIO(table.to_csv()), dtype=str)["model"].tolist() == [*names[:2], "'=1+1", "007"]


@pytest.mark.parametrize("name", fm.metrics.CRITERIA)
def test_every_scorer_prefers_the_truth(name):
    X, y = fuzzy_data(1, tnorm="min", noise=0.05)
    good = fm.LeastSquaresRegressor().fit(X, y)
    bad = fm.LeastSquaresRegressor().fit(X, y + fm.triangular(30, 8))
    assert fm.scorer(name)(good, X, y) > fm.scorer(name)(bad, X, y)
    assert name in repr(fm.scorer(name))


@pytest.mark.parametrize(("make", "refitted"), [(crisp_data, False), (fuzzy_output, True)])
def test_a_sweep_equals_separate_fits(make, refitted):
    X, y = make(2)
    table = fm.sweep_h(fm.TanakaRegressor(symmetric=False), X, y, [0, 0.6])
    fitted = fm.TanakaRegressor(0.6, symmetric=False).fit(X, y)
    expected = {"objective": fitted.objective_, **fitted.statistics_, "left[a]": fitted.coef_[0].left}
    assert table.loc[0.6, list(expected)].to_dict() == pytest.approx(expected)
    assert table.attrs["refitted"] == refitted


def test_bootstrap_matches_the_standard_error_of_least_squares():
    X, y = crisp_data(3, 400, 1)
    table = fm.bootstrap(fm.LeastSquaresRegressor(), X, y, 300)
    residual = y - np.polyval(np.polyfit(X["a"], y, 1), X["a"])
    slope = table.loc["a", "center"]
    assert slope["std"] == pytest.approx(residual.std() / X["a"].std() / 20, rel=0.15)
    assert slope["low"] < slope["estimate"] < slope["high"]
    assert (slope["resamples"], slope["failed"]) == (300, 0)


def test_bootstrap_counts_failures(liu_chen):
    def needs_first_row(m):
        return 0 in set(m.label.values())

    with pytest.warns(UserWarning, match=r"\d+ of 30 (resamples|subsamples of 4 rows) failed") as caught:
        table = fm.bootstrap(fm.TanakaRegressor(extend=needs_first_row), *liu_chen, 30)
    assert len(caught) == 2
    assert 0 < table["failed"].iloc[0] == 30 - table["resamples"].iloc[0]


def test_resampling_on_a_dask_cluster_equals_a_serial_run(pupils):
    from distributed import Client

    estimator = fm.OptimalHRegressor(constraints=lambda m: [m.center["creativity"] >= 0])
    serial = fm.bootstrap(estimator, *pupils, 12), fm.compare(estimator, *pupils, cv=3)
    tested = fm.significance(estimator, *pupils, 2)
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"):
        remote = fm.bootstrap(estimator, *pupils, 12), fm.compare(estimator, *pupils, cv=3)
        pd.testing.assert_frame_equal(fm.significance(estimator, *pupils, 2), tested, check_exact=True)
        assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(remote[0], serial[0], check_exact=True)
    pd.testing.assert_frame_equal(
        remote[1].drop(columns="seconds"), serial[1].drop(columns="seconds"), check_exact=True
    )
    assert serial[0].loc["h", "optimum"]["std"] > 0
    assert not serial[0].equals(fm.bootstrap(estimator, *pupils, 12, random_state=1))


@pytest.mark.parametrize("extend", [None, lambda m: None])
def test_duals_are_the_slopes_of_the_optimum(solver, extend):
    X, y = crisp_data(4, 200)
    X.index = y.index = [f"r{row}" for row in range(200)]
    weights = np.r_[0, np.ones(199)]
    table = fm.binding_observations(fm.TanakaRegressor(0.2, solver=solver, extend=extend).fit(X, y, weights))
    assert len(table) >= 5
    for label, row in table.iterrows():
        moved = y + 1e-6 * (y.index == label)
        slope = (tanaka_by_scipy(X[1:], moved[1:], 0.2) - tanaka_by_scipy(X[1:], y[1:], 0.2)) / 1e-6
        assert (label, row["dual"]) == (f"r{row['position']}", pytest.approx(slope, rel=1e-4))


def test_ranges_match_scipy(solver):
    X, y = np.arange(1.0, 6)[:, None], np.array([3, 8, 20, 9, 11.0])
    table = fm.coefficient_ranges(fm.TanakaRegressor(solver=solver), X, y)
    design = np.c_[np.ones(5), X]
    rows = np.block([[design, -design], [-design, -design], [np.zeros(2), design.sum(axis=0)]])
    limits, bounds = np.r_[y, -y, tanaka_by_scipy(X, y) + 1e-10], [(None, None)] * 2 + [(0, None)] * 2
    ends = [
        [sign * linprog(sign * np.eye(4)[j], rows, limits, bounds=bounds).fun for sign in (1, -1)] for j in (0, 2, 1, 3)
    ]
    assert not table["unique"].all()
    assert_allclose(table[["low", "high"]], ends, atol=1e-6)


@pytest.mark.parametrize("model", [fm.TanakaRegressor, fm.LeastSquaresRegressor, fm.LeastAbsoluteRegressor])
def test_duplicate_columns_have_endless_ranges(model, solver):
    X, y = crisp_data(5, 600, 2)
    table = fm.coefficient_ranges(model(solver=solver), X.assign(copy=X["a"]), y)
    assert table.loc["copy", "center"][["low", "high"]].tolist() == [-np.inf, np.inf]
    assert table.loc["b", "center"]["unique"]


@pytest.mark.parametrize("model", [fm.TanakaRegressor, fm.OptimalHRegressor, fm.LeastAbsoluteRegressor, fm.TWRegressor])
def test_conflicts_name_only_the_culprits(model):
    def rules(m):
        m.left["a"].setub(1) if m.left.ctype is pyo.Var else m.spread["a"].setub(1)
        return {"harmless": m.center["c"] <= 9, "wide": m.left["a"] >= m.center["b"], "large": m.center["b"] >= 2}

    table = fm.conflicts(model(constraints=rules), *crisp_data(6))
    assert sorted(table["kind"]) == ["bound", "constraint", "constraint"]
    assert set(table["name"]) > {"user_constraints[wide]", "user_constraints[large]"}
    assert fm.conflicts(model(), *crisp_data(6, 10, 1)).empty


@pytest.mark.parametrize("parameter", ["constraints", "extend"])
def test_conflicts_name_the_bounds_of_a_users_own_variable(parameter):
    def rules(m):
        m.cap, m.idle = pyo.Var(bounds=(0, 1)), pyo.Var(bounds=(2, 3))
        return {"capped": m.center["a"] <= m.cap, "large": m.center["a"] >= 2, "harmless": m.center["b"] <= m.idle}

    table = fm.conflicts(fm.TanakaRegressor(**{parameter: rules}), *crisp_data(6))
    assert {name.split("_constraints")[-1] for name in table["name"]} == {"[capped]", "[large]", "cap"}
    assert "0 <= cap <= 1" in set(table["statement"])


def test_a_comparison_takes_names_beside_estimators():
    X, y = crisp_data(3, 12, 1)
    mine = fm.TanakaRegressor(0.5)
    table = fm.compare(["all", mine], X, y)
    assert list(table.index) == [*fm.compare("all", X, y).index, repr(mine)]
    assert table["objective"].iloc[-1] == pytest.approx(tanaka_by_scipy(X, y) / (1 - 0.5))
    assert fm.compare({"usual": "tanaka"}, X, y).loc["usual", "objective"] == pytest.approx(tanaka_by_scipy(X, y))
    with pytest.raises(fm.InputError, match="'tanaka'"):
        fm.compare(["tanka", mine], X, y)


def test_a_latex_table_has_one_header_row():
    X, y = crisp_data(3, 12, 1)
    table = fm.bootstrap(fm.TanakaRegressor(), X, y, 5)[["estimate"]]
    lines = table.to_latex(float_format=lambda _: "1").splitlines()
    assert lines[0] == r"\begin{tabular}{llr}"
    assert lines[2:6] == [r"term & part & estimate \\", r"\midrule", r"intercept & center & 1 \\", r" & spread & 1 \\"]
    assert "term" not in table.to_latex(index=False)


@pytest.mark.parametrize("parameter", ["constraints", "extend"])
def test_conflicts_with_the_data_name_the_rows(parameter):
    X, y = crisp_data(7, 300, 1)
    table = fm.conflicts(fm.TanakaRegressor(**{parameter: lambda m: [m.spread[t] <= 0.01 for t in m.terms]}), X, y)
    rows = table.loc[table["kind"] == "observation", "name"].tolist()
    assert (table["kind"] == "constraint").sum() == 2
    assert len(rows) == 3
    assert tanaka_by_scipy(X.loc[rows], y[rows]) > 0.1


@pytest.mark.parametrize("noise", ["standard_normal", "standard_cauchy"])
@pytest.mark.parametrize("model", [fm.TanakaRegressor(), fm.LeastAbsoluteRegressor(), LinearRegression()])
def test_calibrated_bands_cover_new_rows(model, noise):
    random, covered = np.random.default_rng(8), []
    for _ in range(150):
        X = random.uniform(0, 3, (165, 2))
        y = X @ [1, -1] + (0.2 + X[:, 0]) * getattr(random, noise)(165)
        calibrated = fm.ConformalRegressor(model, 0.9).fit(X[:65], y[:65])  # 19 rows calibrate: exactly 18 / 20
        covered.append(fm.metrics.coverage(y[65:], calibrated.predict(X[65:])))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_calibration_says_how_many_rows_it_needs(pupils):
    X, y = pupils
    fitted = fm.TanakaRegressor().fit(X[:19], y[:19])
    assert fm.metrics.coverage(y[19:], fm.calibrate(fitted, X[19:], y[19:], 0.9).predict(X[19:])) == 1
    assert (parts(fitted) == parts(fm.TanakaRegressor().fit(X[:19], y[:19]))).all()
    with pytest.raises(fm.InputError, match="needs 19 calibration rows, but there are 9"):
        fm.calibrate(fitted, X[19:], y[19:], 0.95)
    with pytest.raises(fm.InputError, match="30 rows in all"):
        fm.ConformalRegressor(fitted).fit(X, y)
    with pytest.raises(fm.InputError, match="crisp outcome"):
        fm.calibrate(fitted, X, fm.fuzzify(y, spread=1))
