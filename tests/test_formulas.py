"""A formula gives the columns that one would make by hand, in training and ever after."""

import json
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from sklearn.model_selection import KFold
from support import parts, random_trapezoids, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main
from fuzzymodels.common.catalog import MODELS
from fuzzymodels.files.migrations import checksum

RICH = "bs(a, df=5) + scale(b):site + poly(b, 2) + C(year) + cr(a, df=3, constraints='center'):center(b)"


def table(seed=0, rows=60):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.uniform(1, 9, rows), "b": random.normal(size=rows)})
    X["site"], X["year"] = np.resize(["north", "east", "south"], rows), np.resize([2020, 2021], rows)
    X["unused"] = np.nan
    y = 2 * np.log(X.a) + X.a * X.b + (X.site == "east") + random.normal(0, 0.3, rows)
    return X, y.rename("y")


def terms_of(formula, X, new=None):
    """The columns that a fitted formula makes of the training rows or of new ones."""
    fitted = fm.LeastSquaresRegressor(formula=formula).fit(X, np.arange(len(X)))
    return fitted.features_.read(X if new is None else new)


def predictions(estimator, X):
    return np.array(estimator.predict(X).parts)


@pytest.mark.parametrize("name", MODELS)
def test_every_estimator_fits_the_columns_made_by_hand(name):
    X, y = table(rows=24)
    kind, y = getattr(fm, MODELS[name]), fm.triangular(y, 4 + X.a / 5, 4 + X.a / 4)
    by_hand = pd.DataFrame({"log(a)": np.log(X.a), "site": X.site.astype("category"), "a:b": X.a * X.b})
    ours, theirs = kind(formula="log(a) + a:b + site").fit(X, y), kind().fit(by_hand, y)
    before_any_kernel = getattr(ours.features_, "source", ours.features_)
    assert before_any_kernel.terms == ["log(a)", "site=east", "site=north", "site=south", "a:b"]
    assert ours.has_intercept_
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=1e-6)
    assert_allclose(predictions(ours, X[["site", "b", "a"]]), predictions(theirs, by_hand), atol=1e-5)
    assert ours.parameters_ == {}


def test_a_band_on_a_formula_is_scipys():
    X, y = table()
    design = np.c_[np.sqrt(X.a), X.b**2, X.a > 4, np.maximum(X.b, 0), (X.site == "east") * X.a]
    formula = "np.sqrt(a) + I(b**2) + {a > 4} + maximum(b, 0) + I(site == 'east'):a"
    assert fm.TanakaRegressor(0.3, formula=formula).fit(X, y).objective_ == pytest.approx(
        tanaka_by_scipy(design, y, 0.3)
    )


@pytest.mark.parametrize(
    "formula",
    ["a * b", "(a + b)**2", "a / b", "2:a", "bs(a, df=5):b", "cr(a, 4)", "cc(a, df=3)", "poly(a, 3)", "scale(a)"],
)
def test_new_rows_get_formulaics_columns(formula):
    X, new = table()[0], table(1)[0].assign(a=np.linspace(3, 6, 60))
    specification = formulaic.model_matrix(f"{formula} - 1", X).model_spec
    assert_allclose(terms_of(formula, X, new).centers, specification.get_model_matrix(new), atol=1e-12)


def test_a_spline_keeps_its_knots_and_continues_beyond_them():
    X, new = table()[0], pd.DataFrame({"a": [0.0, 5.0, 11.0]})
    knots = np.r_[[X.a.min()] * 4, X.a.median(), [X.a.max()] * 4]
    expected = BSpline.design_matrix(new.a, knots, 3, extrapolate=True).toarray()[:, 1:]
    assert_allclose(terms_of("bs(a, df=4)", X, new).centers, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "intercept", "terms"),
    [
        ("a - 1", True, ["a"]),
        ("0 + a", True, ["a"]),
        ("a", False, ["a"]),
        ("1 + a", False, ["intercept", "a"]),
        (". - unused - site - b", True, ["intercept", "a", "year"]),
        ("C(year):a", False, ["year=2020:a", "year=2021:a"]),
    ],
)
def test_terms_and_the_intercept(formula, intercept, terms, tmp_path):
    X, y = table()
    fitted = fm.TanakaRegressor(formula=formula, fit_intercept=intercept).fit(X, y)
    fm.save(fitted, tmp_path / "m.json")
    assert fitted.terms_ == terms
    assert_allclose(predictions(fm.load(tmp_path / "m.json"), X), predictions(fitted, X))


def test_unusual_names_and_arrays():
    values = np.random.default_rng(0).uniform(1, 2, (9, 6))
    X = pd.DataFrame(values, columns=["x", "a b", "a b c", "µ", "lambda", 7])
    formula = "exp(`x`) + I(`a b` / `a b c`) + log(µ) + sqrt(`lambda`) + `7`"
    x, ab, abc, mu, lam, seven = values.T
    assert_allclose(terms_of(formula, X).centers, np.c_[np.exp(x), ab / abc, np.log(mu), np.sqrt(lam), seven])
    alike = pd.DataFrame({"a": x, "b": ab, "a - b": abc})
    expected = np.c_[abc - abc.mean(), x - ab - (x - ab).mean()]
    assert_allclose(terms_of("center(`a - b`) + center(a - b)", alike).centers, expected)
    assert_allclose(terms_of("x1:x4", values).centers[:, 0], ab * lam)


def test_a_row_of_weight_zero_teaches_nothing():
    X, y = table()
    X.loc[0, "a"] = -50.0
    estimator = fm.LeastSquaresRegressor(formula="center(a) + log(a) + bs(b, df=4)")
    weighted = parts(estimator.fit(X, y, np.arange(60) > 0))
    assert_allclose(weighted, parts(estimator.fit(X[1:], y[1:])), atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a", "right-hand side"),
        ("a | b", "right-hand side"),
        ("", "empty"),
        ("0", "no term"),
        ("a +", "Cannot read"),
        ("log(a", "Cannot read"),
        ("log(a a)", "Cannot read"),
        ("a + a**2", r"Write I\(a\*\*2\)"),
        ("(a - 1)^2", "power of the one term a"),
        ("a - b", "removes b, which is none"),
        (". - unused - stie", "removes stie"),
        ("I(a ^ 2)", r"power with \*\*"),
        ("aa", "Did you mean 'a'"),
        ("lgo(a)", "Did you mean 'log'"),
        ("log(a, 2)", "one argument"),
        ("log(b)", r"log\(b\) has no finite value in row 0"),
        ("center(log(b))", "no finite value"),
        ("unused", "missing value"),
        ("log(site)", "no part in arithmetic"),
        ("I(site == 'west')", "Unknown level"),
        ("bs(a, df=1)", r"In the term bs\(a, df=1\)"),
        ("bs(a, _state=1)", "and no more"),
        ("bs(a, df=b)", "plain values"),
        ("poly(year, 2)", "distinct values"),
        ("site + C(site)", "Two terms"),
        (["a"], "must be a text"),
    ],
)
def test_a_bad_formula_is_named(formula, message):
    X, y = table()
    with pytest.raises(fm.InputError, match=message):
        fm.TanakaRegressor(formula=formula).fit(X.assign(b=-np.abs(X.b)), y)


def test_numbers_with_a_slip_are_no_category_and_new_rows_are_checked():
    X, y = table()
    slipped = X.assign(a=np.resize(["1.5", "2", "2,5"], 60))
    with pytest.raises(fm.InputError, match="not numeric"):
        fm.TanakaRegressor(formula="a").fit(slipped, y)
    assert len(fm.TanakaRegressor(formula="C(a)").fit(slipped, y).coef_) == 3
    fitted = fm.TanakaRegressor(formula="log(a) + site + C(year)").fit(X, y)
    for change, message in [({"site": "west"}, "none of its"), ({"year": 1999}, "none of its"), ({"a": 0}, "finite")]:
        with pytest.raises(fm.InputError, match=message):
            fitted.predict(X.assign(**change))


def fuzzy_table():
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random_trapezoids(random, 20, 2, 6) for name in "st"})
    return X.assign(w=random.normal(size=20), g=np.resize(["u", "v"], 20))


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("s", lambda s, X: s),
        ("log(s)", lambda s, X: np.log(s)),
        ("exp(-0.5 * s)", lambda s, X: np.exp(-0.5 * s)),
        ("w:s", lambda s, X: s * X.w.to_numpy()),
        ("I(w / s + 2**s * 0)", lambda s, X: X.w.to_numpy() / s),
        ("I(2**s)", lambda s, X: 2**s),
        ("I(s / (2 + s))", lambda s, X: s / (2 + s)),
        ("center(s)", lambda s, X: s - X.s.array.center.mean()),
        ("g:sqrt(s)", lambda s, X: np.sqrt(s) * (X.g == "u").to_numpy()),
    ],
)
def test_a_monotone_term_maps_the_vertices_of_a_fuzzy_input(formula, function):
    X = fuzzy_table()
    s, found = X.s.array, terms_of(formula, X).fuzzy[0]
    expected = np.sort([function(end, X) for end in (s.support[0], s.core_low, s.core_high, s.support[1])], axis=0)
    assert_allclose([found.support[0], found.core_low, found.core_high, found.support[1]], expected, atol=1e-12)


def test_the_square_of_a_fuzzy_input_is_least_at_zero():
    X = pd.DataFrame({"s": fm.triangular([0.5, 3.0, 4.0], 1, 1)})
    assert_allclose(terms_of("I(s**2)", X).fuzzy[0].support, [[0, 4, 9], [2.25, 16, 25]])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bs(s, df=4)", r"'s' is fuzzy, and bs\(\)"),
        ("sin(s)", r"'s' is fuzzy, and sin\(\)"),
        ("C(s)", r"'s' is fuzzy, and C\(\)"),
        ("I(s > 3)", "'s' is fuzzy"),
        ("s:t", "'s' and 't' are both fuzzy"),
        ("I(s * (8 - s))", "rises and falls"),
        ("log(s - 3)", r"log\(s - 3\).*support"),
        ("I(1 / (s - 3))", "support holds zero"),
    ],
)
def test_what_has_no_meaning_for_a_fuzzy_input_is_refused(formula, message):
    with pytest.raises(fm.InputError, match=message):
        terms_of(formula, fuzzy_table())


def test_a_band_refuses_only_the_fuzzy_columns_that_it_uses():
    X = fuzzy_table()
    assert fm.ChangLeeRegressor(formula="w").fit(X, X.w).objective_ == pytest.approx(0, abs=1e-9)
    with pytest.raises(fm.InputError, match="Column 's' is fuzzy"):
        fm.ChangLeeRegressor(formula="log(s)").fit(X, X.w)


def test_a_saved_formula_predicts_one_row_as_the_fit_does(tmp_path):
    (X, y), new = table(), table(1)[0]
    fitted = fm.LeastSquaresRegressor(formula=RICH).fit(X, y)
    fm.save(fitted, tmp_path / "m.json")
    loaded = fm.load(tmp_path / "m.json")
    assert_allclose(predictions(loaded, new[4:5]), predictions(fitted, new)[:, 4:5], atol=1e-9)
    assert loaded.summary() == fitted.summary()
    assert f"formula: {RICH}" in loaded.summary()


@pytest.mark.parametrize(("section", "key"), [("inputs", "text"), ("parameters", "formula")])
@pytest.mark.parametrize(
    "code", ["open('ran', 'w')", "I(a.tofile('ran'))", "np.save('ran', a)", "bs(a, df=open('ran', 'w'))", "{[a][0]}"]
)
def test_a_file_with_an_unlisted_function_does_not_load(section, key, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fm.save(fm.TanakaRegressor(formula="log(a)").fit(*table()), "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    document[section][key] = code
    (tmp_path / "m.json").write_text(json.dumps(document | {"checksum": checksum(document)}))
    with pytest.raises(fm.InputError, match=r"Unknown function|cannot hold|plain values"):
        fm.load("m.json")
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]


def test_a_changed_or_missing_state_is_damage(tmp_path):
    path = tmp_path / "m.json"
    fm.save(fm.TanakaRegressor(formula="center(a)").fit(*table()), path)
    document = json.loads(path.read_text())
    document["inputs"]["state"]["center(a)"]["center"] += 1
    path.write_text(json.dumps(document))
    with pytest.raises(fm.InputError, match="checksum"):
        fm.load(path)
    document["inputs"]["state"] = {}
    path.write_text(json.dumps(document | {"checksum": checksum(document)}))
    with pytest.raises(fm.InputError, match="what it learned"):
        fm.load(path)


def test_the_bootstrap_keeps_the_terms_of_the_full_fit():
    X, y = table()
    by_hand = pd.DataFrame({"center(a)": X.a - X.a.mean()})
    ours = fm.bootstrap(fm.LeastSquaresRegressor(formula="center(a)"), X, y, 10)
    assert_allclose(ours, fm.bootstrap(fm.LeastSquaresRegressor(), by_hand, y, 10), atol=1e-8)


def test_cross_validation_learns_from_each_training_fold():
    X, y = table()
    held_out = np.empty(60)
    for train, test in KFold(3).split(X):
        a = X.a.to_numpy()
        knots = np.r_[[a[train].min()] * 4, np.median(a[train]), [a[train].max()] * 4]
        basis = BSpline.design_matrix(a, knots, 3, extrapolate=True).toarray()
        held_out[test] = basis[test] @ np.linalg.lstsq(basis[train], y[train])[0]
    found = fm.compare(fm.LeastSquaresRegressor(formula="bs(a, df=4)"), X, y, cv=3)
    assert found["r2"].item() == pytest.approx(1 - np.mean((y - held_out) ** 2) / y.var(ddof=0))


def test_the_most_credible_h_passes_its_terms_to_any_band():
    class Asymmetric(fm.OptimalHRegressor):
        def band(self, h=0.0):
            return fm.TanakaRegressor(h, symmetric=False)

    X, y = table()
    by_hand = np.log(X[["a"]])
    assert fm.OptimalHRegressor(formula="log(a)").band().formula == "log(a)"
    assert_allclose(fm.influence(Asymmetric(formula="log(a)"), X, y), fm.influence(Asymmetric(), by_hand, y), atol=1e-9)
    assert_allclose(fm.sweep_h(Asymmetric(formula="log(a)"), X, y)["TU"], fm.sweep_h(Asymmetric(), by_hand, y)["TU"])


def test_the_band_is_drawn_against_the_one_input():
    X = pd.DataFrame({"x": [-2.0, -1, 1, 2, 4], "other": "text"})
    y = 3 / X.x
    ax = fm.plot_band(fm.TanakaRegressor(formula="I(1 / x)").fit(X, y), X, y)
    grid, centre = ax.lines[0].get_data()
    assert ax.get_xlabel() == "x"
    assert_allclose(centre, 3 / grid)
    with pytest.raises(fm.InputError, match="one crisp input"):
        fm.plot_band(fm.TanakaRegressor(formula="x + other").fit(X, y), X, y)


def test_the_command_line_reads_only_the_formulas_columns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (X, y), formula = table(), "bs(a, df=4) + C(site) + log(s) + C(year) + center(year):b"
    X["s"] = fm.triangular(X.a + X.b**2, 0.2, 0.3)
    fm.write_table(X.assign(y=y, unused=np.resize(["", "see note"], 60)), "train.csv")
    fm.write_table(X[["s", "year", "site", "b", "a"]][:2], "new.csv")
    fit = ["fit", "train.csv", "--target", "y", "--model", "least-squares", "--formula"]
    assert main([*fit, formula, "--save", "m.json"]) == 0
    assert main(["predict", "m.json", "new.csv", "-o", "out.csv"]) == 0
    expected = fm.LeastSquaresRegressor(formula=formula).fit(X, y).predict(X[:2])
    assert_allclose(pd.read_csv("out.csv")["y"], expected.center, atol=1e-6)
    capsys.readouterr()
    assert main([*fit, ". + year:b", "--features", "year,b", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["coefficients"]) == ["intercept", "year", "b", "year:b"]
    assert main([*fit, ". - unused - site - s - a", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["coefficients"]) == ["intercept", "b", "year"]
    assert main([*fit, "log(y)"]) != 0
    assert "is the target" in capsys.readouterr().err


def test_a_plain_fit_does_not_import_formulaic():
    code = (
        "import sys, fuzzymodels as fm; fm.TanakaRegressor().fit([[1], [2]], [1, 2]); print('formulaic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
