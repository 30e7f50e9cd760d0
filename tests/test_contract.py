"""What every estimator promises, on every solver that can take it."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from conftest import pytest_runtest_setup
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_lean_model_is_the_built_one, crisp_data, documented_class, fuzzy_data, fuzzy_output

import fuzzymodels as fm
from fuzzymodels.common.catalog import MODELS

LP, QP = ("highs", "ipopt", "glpk", "scip"), ("highs", "ipopt", "scip")
PIP = ("highs",)


def noisy_fuzzy_data(seed, rows, columns):
    return fuzzy_data(seed, rows, columns, noise=2)


def output_with_a_trend(seed, rows, columns):
    X, y = fuzzy_output(seed, rows, columns)
    return X, y + 3 * X["a"].to_numpy()


CASES = {
    "tanaka": (fm.TanakaRegressor(0.3), fuzzy_output, LP),
    "asymmetric": (fm.TanakaRegressor(0.3, symmetric=False), crisp_data, LP),
    "optimal-h": (fm.OptimalHRegressor(), crisp_data, LP),
    "lee-tanaka": (fm.LeeTanakaRegressor(0.3), fuzzy_output, QP),
    "least-squares": (fm.LeastSquaresRegressor(), fuzzy_data, QP),
    "least-absolute": (fm.LeastAbsoluteRegressor(), fuzzy_data, LP),
    "tw": (fm.TWRegressor(n_starts=10), fuzzy_data, ("highs", "ipopt")),
    "quadratic-tanaka": (fm.QuadraticTanakaRegressor(0.3), fuzzy_output, PIP),
    "savic-pedrycz": (fm.SavicPedryczRegressor(0.3), fuzzy_output, PIP),
    "chang-lee": (fm.ChangLeeRegressor(0.3), fuzzy_output, PIP),
    "peters": (fm.PetersRegressor(), fuzzy_output, PIP),
    "sakawa-yano": (fm.SakawaYanoRegressor(0.8), noisy_fuzzy_data, PIP),
    "hojati": (fm.HojatiRegressor(0.3), fuzzy_data, PIP),
    "chen-hsueh": (fm.ChenHsuehRegressor(), fuzzy_data, PIP),
    "kao-chyu": (fm.KaoChyuRegressor(), fuzzy_data, PIP),
    "vertex": (fm.VertexRegressor(), fuzzy_data, PIP),
    "center-range": (fm.CenterRangeRegressor(), fuzzy_data, PIP),
    "coppi": (fm.CoppiRegressor(), output_with_a_trend, PIP),
    "ferraro": (fm.FerraroRegressor(), fuzzy_output, PIP),
    "boscovich": (fm.BoscovichRegressor(), fuzzy_output, PIP),
    "robust": (fm.RobustRegressor(fm.LeastSquaresRegressor(), "huber"), fuzzy_data, PIP),
    "quantile": (fm.QuantileRegressor((0.2, 0.45, 0.8)), fuzzy_output, PIP),
    "support-vector": (fm.SupportVectorRegressor("linear"), fuzzy_output, PIP),
    "tw-band": (fm.TWBandRegressor(0.3), fuzzy_output, PIP),
    "tanaka, fuzzy inputs": (fm.TanakaRegressor(0.3), fuzzy_data, PIP),
    "two stages, from the docs": (documented_class("MedianBand")(0.3), fuzzy_output, PIP),
    "a wrapper, from the docs": (documented_class("Reweighted")(), fuzzy_data, PIP),
}


def test_every_model_has_a_case():
    assert set(MODELS) <= set(CASES)


@pytest.fixture(
    params=[
        pytest.param((name, solver), id=f"{name}-{solver}", marks=pytest.mark.needs(solver))
        for name, case in CASES.items()
        for solver in case[2]
    ]
)
def case(request):
    estimator, make, _ = CASES[request.param[0]]
    X, y = make(0, 14, 2)
    return clone(estimator).set_params(solver=request.param[1]), X, pd.Series(y, name="y")


@pytest.fixture(params=CASES)
def default_case(request):
    estimator, make, _ = CASES[request.param]
    X, y = make(0, 14, 2)
    return clone(estimator), X, pd.Series(y, name="y")


# What an estimator can do. Each answer has its own side of the contract below.


def innermost(estimator):
    return innermost(estimator.inner()) if isinstance(estimator, fm.Wrapper) else estimator


def fixes_its_centers(estimator, X, y):
    """A method of two stages does, so extend= cannot move them."""
    method = innermost(estimator)
    return bool(method.declaration(method.sample(X, y), fm.Solvers()).fixed)


def has_own_algorithm(fitted):
    """Only a changed model then goes to a solver, as an NLP."""
    return fitted.result_.solver not in fm.solver_table().index


def breaks_its_ties(fitted):
    """A search that reports what it leaves unidentified has no tie-break."""
    return not hasattr(fitted, "unidentified_")


def assert_same_fit(first, second):
    assert first.objective_ == pytest.approx(second.objective_, rel=1e-6)
    if breaks_its_ties(first):
        assert_allclose(first.estimates_, second.estimates_, atol=1e-6)


def center_of_intercept(estimator):
    own = estimator.estimates_["intercept"]
    return own["center"] if "center" in own else (own["core_low"] + own["core_high"]) / 2


def ready_for_changes(estimator, X, y, request):
    if has_own_algorithm(clone(estimator).fit(X, y)):
        request.applymarker(pytest.mark.needs("ipopt"))
        pytest_runtest_setup(request.node)
        estimator.set_params(solver=None)


def test_solvers_and_row_order(case):
    estimator, X, y = case
    reordered = estimator.fit(X[::-1], y[::-1])
    assert_same_fit(reordered, clone(estimator).set_params(solver=None).fit(X, y))
    if has_own_algorithm(reordered):
        assert (reordered.result_.path, reordered.result_.status) == ("direct", "optimal")
    else:
        assert estimator.solver in {stage.solver for stage in reordered.result_.stages}


def test_weights_repeat_rows(case):
    estimator, X, y = case
    counts = np.resize([2, 0, 1, 3], len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    assert_same_fit(clone(estimator).fit(X, y, sample_weight=counts), estimator.fit(X.iloc[rows], y.iloc[rows]))


@pytest.mark.parametrize(("of_y", "of_a"), [(1e-10, 1e12), (1e12, 1e-10)])
def test_units(case, of_y, of_a):
    estimator, X, y = case
    if estimator.depends_on_units:  # the fit differs, but it must still be proven, and a band must still cover
        assert estimator.fit(X, y * of_y).result_.status == "optimal"
        memberships = fm.metrics.mean_membership.rows(y * of_y, estimator.predict(X))
        assert memberships.min() > getattr(estimator, "h_", 0) - 1e-6
        return
    plain, rescaled = clone(estimator).fit(X, y), X.assign(a=X["a"] * of_a)
    assert_allclose(
        (estimator.fit(rescaled, y * of_y).predict(rescaled) / of_y).parts, plain.predict(X).parts, atol=1e-4
    )


def test_hooks(case, request):
    estimator, X, y = case
    ready_for_changes(estimator, X, y, request)
    free = clone(estimator).fit(X, y)
    limit = center_of_intercept(free) + 1

    def extend(m):
        assert list(m.rows) == list(range(len(y)))
        m.raised = pyo.Constraint(expr=m.center["intercept"] >= limit)

    constrained = clone(estimator.set_params(constraints=lambda m: [m.center["intercept"] >= limit])).fit(X, y)
    assert center_of_intercept(constrained) == pytest.approx(limit, abs=1e-6)
    if fixes_its_centers(estimator, X, y):
        with pytest.raises(fm.InfeasibleError):
            estimator.set_params(constraints=None, extend=extend).fit(X, y)
        assert_same_fit(free, estimator.set_params(extend=lambda m: None).fit(X, y))
    else:
        assert_same_fit(constrained, estimator.set_params(constraints=None, extend=extend).fit(X, y))
    restored = cloudpickle.loads(cloudpickle.dumps(constrained))
    assert_same_fit(restored.fit(X, y), constrained)

    def impossible(m):
        if hasattr(free, "coef_"):
            return [m.left["a"] + m.right["a"] <= -1]
        return [m.center["a"] >= 1, m.center["b"] >= 1, m.center["a"] + m.center["b"] <= 1]  # spreads may be negative

    with pytest.raises(fm.InfeasibleError):
        estimator.set_params(extend=None, constraints=impossible).fit(X, y)


def test_clone_pickle_and_save(case, tmp_path):
    estimator, X, y = case
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    expected = estimator.fit(X, y).predict(X)
    assert not hasattr(clone(estimator), "coef_")
    fm.save(estimator, tmp_path / "model.json")
    for copy in (pickle.loads(pickle.dumps(estimator)), fm.load(tmp_path / "model.json", type(estimator))):
        assert (copy.predict(X[["b", "a"]].assign(unused="text")) == expected).all()
        assert (copy.summary(), repr(copy.get_params()), copy.result_) == (
            estimator.summary(),
            repr(estimator.get_params()),
            estimator.result_,
        )
        assert vars(copy).keys() == vars(estimator).keys()
        assert list(copy.feature_names_in_) == ["a", "b"]
    without_class = fm.load(tmp_path / "model.json")
    assert (without_class.predict(X) == expected).all()
    assert without_class.summary() == estimator.summary()


def test_build_is_complete_and_labelled(default_case):
    estimator, X, y = default_case
    X.index = y.index = ["twice", *"abcdefghijkl", "twice"]
    model = estimator.build(X, y)
    assert isinstance(model, pyo.ConcreteModel)
    assert list(model.center) == ["intercept", "a", "b"]
    assert (len(model.fit_center), model.label[13], model.objective.active) == (14, "twice", True)


@pytest.mark.needs("ipopt")
def test_the_built_model_solves_to_the_fit(default_case):
    estimator, X, y = default_case
    assert fm.solve(estimator.build(X, y)).objective == pytest.approx(estimator.fit(X, y).objective_, rel=1e-7)


def test_overriding_build_changes_the_fit(default_case, request):
    estimator, X, y = default_case
    ready_for_changes(estimator, X, y, request)
    part = "left" if fixes_its_centers(estimator, X, y) else "center"
    is_around_another = "estimator" in estimator.get_params()
    method = estimator.inner() if is_around_another else estimator
    chooses_h = isinstance(estimator.build(X, y).component("h"), pyo.Var)

    class Variant(type(method)):
        def build(self, X, y, sample_weight=None):
            model = super().build(X, y, sample_weight)
            model.more = pyo.Constraint(expr=model.h >= 0.9 if chooses_h else model.component(part)["intercept"] >= 9)
            return model

    variant = Variant(**method.get_params())
    fitted = (estimator.set_params(estimator=variant) if is_around_another else variant).fit(X, y)
    if chooses_h:
        assert fitted.h_ >= 0.9 - 1e-9
    else:
        assert (fitted.intercept_.left if part == "left" else center_of_intercept(fitted)) >= 9 - 1e-5


BAD_INPUT = {
    r"'a' has a missing value \(NaN\) in row 3": lambda X, y: (X.assign(a=np.where(X.index == 3, np.nan, 1)), y),
    r"'b' has a value too large to use \(inf\) in row 2": lambda X, y: (
        X.assign(b=np.where(X.index == 2, np.inf, 1)),
        y,
    ),
    r"'y' has a missing value \(NaN\) in row 5": lambda X, y: (X, y.mask(y.index == 5)),
    "different indexes: at position 0": lambda X, y: (X, y[::-1]),
    "14 rows, but y has 13": lambda X, y: (X, y[1:]),
    "empty": lambda X, y: (X[:0], y[:0]),
    "named 'intercept'": lambda X, y: (X.assign(intercept=1), y),
    "two columns named 'a'": lambda X, y: (X.set_axis(["a", "a"], axis=1), y),
    "'c' is not numeric.*row 0": lambda X, y: (X.assign(c="1.5"), y),
    "'c' is not numeric: it holds dates": lambda X, y: (X.assign(c=pd.Timestamp("2020")), y),
    "y must be one column": lambda X, y: (X, np.ones((14, 2))),
    "negative in row 1": lambda X, y: (X, y, np.resize([1, -1], 14)),
    "Every sample weight is zero": lambda X, y: (X, y, np.zeros(14)),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input(default_case, message):
    estimator, X, y = default_case
    with pytest.raises(fm.InputError, match=message):
        estimator.fit(*BAD_INPUT[message](X, y))


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda m: [m.center["z"] >= 0], r"terms are \['intercept', 'a', 'b'\]"),
        (lambda m: [m.fit_center[i] >= 0 for i in m.rows], "use extend="),
        (lambda m: [m.center["a"] + 1], "must return comparisons"),
        (lambda m: m.add_component("goal", pyo.Objective(expr=m.center["a"])), "cannot add an objective"),
        ("center >= 0", "must be a function"),
    ],
)
def test_bad_hooks(default_case, hook, message):
    estimator, X, y = default_case
    with pytest.raises(fm.InputError, match=message):
        estimator.set_params(constraints=hook).fit(X, y)


def test_degenerate_shapes(default_case):
    estimator, X, y = default_case
    wide = X.assign(copy=X["a"], constant=2.0, zero=0.0)
    for rows in (1, 3, 14):
        assert np.isfinite(estimator.fit(wide[:rows], y[:rows]).predict(wide).parts).all()
    assert_allclose(estimator.fit(wide, y * 0).predict(wide).parts, 0, atol=1e-12)
    if estimator.build(X, y).objective.sense == pyo.minimize:
        assert estimator.objective_ == pytest.approx(0, abs=1e-12)
    estimator.set_params(fit_intercept=False)
    if estimator.needs_intercept:
        with pytest.raises(fm.InputError, match="needs fit_intercept"):
            estimator.fit(X, y)
        return
    assert not estimator.fit(X.assign(intercept=1), y).has_intercept_
    assert not hasattr(estimator, "coef_") or estimator.intercept_ == 0


def test_model_selection_tools(default_case, request):
    estimator, X, y = default_case
    X = X.assign(c=np.arange(14.0))
    pipeline = make_pipeline(ColumnTransformer([("scale", MaxAbsScaler(), ["c"])], remainder="passthrough"), estimator)
    direct = cross_val_score(estimator, X, y.array, cv=2, error_score="raise")
    if not estimator.depends_on_units:
        assert_allclose(cross_val_score(pipeline, X, y, cv=2, error_score="raise"), direct, rtol=0.05, atol=0.02)
    name, worse, better = "fit_intercept", False, True
    if estimator.needs_intercept:
        name, worse, better = "constraints", lambda m: [m.center["intercept"] == 0], None
        ready_for_changes(estimator, X, y, request)
    search = GridSearchCV(
        estimator, {name: [worse, better]}, cv=2, scoring=fm.scorer("xu_li_error"), error_score="raise"
    )
    assert search.fit(X, y + 100).best_params_ == {name: better}


def inapplicable(estimator):
    crisp = "it treats predictions as floats"
    names = """regressors_int estimators_pickle fit_idempotent methods_sample_order_invariance
    methods_subset_invariance regressor_data_not_an_array supervised_y_2d
    sample_weight_equivalence_on_dense_data"""
    return {f"check_{name}": crisp for name in names.split()} | {"check_dtype_object": "bad cells raise InputError"}


def hurried(estimator):
    """scikit-learn's tables have hundreds of rows, for which a proof under T_W would take hours."""
    if "prove" in estimator.get_params():
        return clone(estimator).set_params(n_starts=1, prove=False)
    if isinstance(estimator, fm.TWBandRegressor):
        return clone(estimator).set_params(solver={"time_limit": 1e-3})
    return clone(estimator)


@parametrize_with_checks(
    [*(hurried(case[0]) for case in CASES.values()), fm.SupportVectorRegressor()], expected_failed_checks=inapplicable
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_analyses_and_embed_take_every_estimator(default_case):
    estimator, X, y = default_case
    fitted, m = clone(estimator).fit(X, y), pyo.ConcreteModel()
    m.y = fm.embed(fitted, {"a": 1.5, "b": 2.5})
    assert_allclose(m.y.prediction().parts, fitted.predict(pd.DataFrame({"a": [1.5], "b": [2.5]}))[0].parts, atol=1e-9)
    assert_allclose(fm.bootstrap(estimator, X, y, 3)["estimate"], fitted.estimates_, atol=1e-3)
    assert fm.conflicts(estimator, X, y).empty


def test_the_lean_model_is_the_built_one(default_case):
    assert_lean_model_is_the_built_one(*default_case, np.resize([1, 0, 2, 3], 14))
