"""Each feature beside a baseline, and a check that the two agree."""

import io
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import baselines
import inputs
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from matplotlib.figure import Figure
from scipy.optimize import linprog
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import fuzzymodels as fm


@dataclass
class Case:
    """`ours` and `baseline` are functions, or commands as lists. `goal` is the highest acceptable ratio."""

    feature: str
    data: str
    ours: Callable | list
    baseline_name: str
    baseline: Callable | list
    agrees: Callable
    goal: float | None = None
    megabytes: float = np.inf  # the highest acceptable peak


def close(a, b, tolerance=1e-6):
    return np.allclose(a, b, rtol=tolerance, atol=tolerance)


def same_objective(ours, theirs):
    """For a fit and a result of SciPy's."""
    return close(ours.objective_, theirs.fun)


def label(X, kind):
    return f"{len(X):,} x {X.shape[1]}, {kind}"


def tanaka_against_solvers(_):
    sizes = [
        (30, 4, "heavy tails", 4),
        (1000, 1, "ties", None),
        (10_000, 10, "sorted", None),
        (2000, 100, "heavy tails", None),
    ]
    for rows, columns, kind, goal in sizes + [(100_000, 10, kind, 1 / 50) for kind in inputs.KINDS]:
        X, y = inputs.crisp(rows, columns, kind)
        ours, theirs = partial(fm.TanakaRegressor().fit, X, y), partial(linprog, **baselines.linprog_arguments(X, y))
        yield Case("Tanaka", label(X, kind), ours, "linprog", theirs, same_objective, goal)

    def is_optimum(fitted, objective):
        return close(fitted.objective_, objective)

    for rows in (30, 3000):
        X, y = inputs.crisp(rows, 4, "sorted")
        theirs = partial(baselines.tanaka_by_pyomo, X, y)
        for name, extend in (("Tanaka", None), ("Tanaka with extend=", lambda m: None)):
            ours = partial(fm.TanakaRegressor(extend=extend).fit, X, y)
            yield Case(name, label(X, "sorted"), ours, "direct Pyomo", theirs, is_optimum, 1.25)


def least_absolute_against_sklearn(_):
    for rows, kind, goal in [(30, "sorted", None)] + [(10_000, kind, 1 / 10) for kind in inputs.KINDS]:
        X, y = inputs.crisp(rows, 5, kind)

        def agrees(ours, theirs, X=X, y=y):
            return close(ours.objective_, np.abs(y - theirs.predict(X)).sum())

        ours, theirs = partial(fm.LeastAbsoluteRegressor().fit, X, y), partial(QuantileRegressor(alpha=0).fit, X, y)
        yield Case("least absolute", label(X, kind), ours, "QuantileRegressor", theirs, agrees, goal)


def large_fuzzy_inputs(_):
    models = {"T_W": fm.TWRegressor(), "least squares": fm.LeastSquaresRegressor("xu-li")}
    for rows, columns in ((100_000, 5), (1_000_000, 5), (2000, 20)):
        X, y = inputs.fuzzy(rows, columns)
        theirs = partial(np.linalg.lstsq, baselines.with_ones(X.apply(fm.defuzzify)), y.center)

        def agrees(ours, theirs, X=X, y=y):
            same_signs = (np.sign(ours.coef_.center) == np.sign(theirs[0][1:])).all()
            return same_signs and close(ours.objective_, fm.squared_distance(ours.predict(X), y).sum())

        for name, model in models.items():
            yield Case(name, label(X, "fuzzy"), partial(model.fit, X, y), "lstsq", theirs, agrees)


def large_fits(_):
    """lstsq solves another problem, so each fit is checked by what must hold between the two."""
    shapes = [(100_000, 10, "heavy tails"), *((1_000_000, 10, kind) for kind in inputs.KINDS)]
    for rows, columns, kind in [*shapes, (1_000_000, 1, "sorted"), (100_000, 100, "sorted")]:
        X, y = inputs.crisp(rows, columns, kind)
        design = baselines.with_ones(X)

        def covers(fitted, _, X=X, y=y):
            return fm.metrics.coverage(y, fitted.predict(X)) == 1

        def is_certified(fitted, _, X=X, y=y):
            by_duals = sum(dual * y[row] for side in fitted.result_.duals.values() for row, dual in side.items())
            return covers(fitted, _) and close(by_duals, fitted.objective_)

        def same_centres(fitted, theirs, X=X, design=design):
            return close(fitted.predict(X).center, design @ theirs[0])

        def is_closer(fitted, theirs, y=y, design=design):
            return fitted.objective_ <= np.abs(y - design @ theirs[0]).sum()

        models = {
            "Tanaka": (fm.TanakaRegressor(), is_certified, 4),
            "optimal h": (fm.OptimalHRegressor(), covers, 5),
            "Lee-Tanaka": (fm.LeeTanakaRegressor(), covers, 5),
            "least squares": (fm.LeastSquaresRegressor(), same_centres, 5),
            "least absolute": (fm.LeastAbsoluteRegressor(), is_closer, None),
        }
        for name, (model, agrees, goal) in models.items():
            limit = 5 * (X.nbytes + y.nbytes) / 1e6 if name == "Tanaka" and X.shape == (1_000_000, 10) else np.inf
            theirs, goal = partial(np.linalg.lstsq, design, y), goal if X.shape == (1_000_000, 10) else None
            goal = 4 if name == "Lee-Tanaka" and columns == 100 else goal
            yield Case(name, label(X, kind), partial(model.fit, X, y), "lstsq", theirs, agrees, goal, limit)


class Variant(fm.TanakaRegressor):
    """A user's estimator, with a rule on the data, squares of the rows and abs() of the coefficients."""

    def formulate(self, m):
        super().formulate(m)
        m.least = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] >= abs(m.y_center[i]) / 10)
        m.objective.expr += fm.total(m, lambda i: (m.fit_center[i] - m.y_center[i]) ** 2)
        m.objective.expr += sum(abs(center) for center in m.center.values())


class Median(fm.LinearRegressor):
    """A user's least absolute fit of the centres, through the means."""

    def formulate(self, m):
        m.unbiased = pyo.Constraint(expr=fm.total(m, lambda i: m.fit_center[i] - m.y_center[i]) == 0)
        m.objective = pyo.Objective(expr=fm.total(m, lambda i: abs(m.fit_center[i] - m.y_center[i])))


def variants(_):
    """Users' own estimators: traced beside their complete Pyomo model, and on a million rows."""
    for name, kind in {"a user's band": Variant, "a user's least absolute": Median}.items():
        for rows in (30, 3000):
            X, y = inputs.crisp(rows, 4, "sorted")
            ours, whole = partial(kind().fit, X, y), partial(kind(extend=lambda m: None).fit, X, y)
            yield Case(name, label(X, "sorted"), ours, "whole", whole, lambda a, b: close(a.objective_, b.objective_))
        X, y = inputs.crisp(1_000_000, 10, "sorted")
        ours, theirs = partial(kind().fit, X, y), partial(np.linalg.lstsq, baselines.with_ones(X), y)
        yield Case(name, label(X, "sorted"), ours, "lstsq", theirs, lambda a, _: a.result_.path == "traced", 5)


def after_a_fit(folder):
    for rows in (30, 1_000_000):
        yield from _after_a_fit(folder, *inputs.crisp(rows, 10, "heavy tails"))


def _after_a_fit(folder, X, y):
    band, line, design = fm.TanakaRegressor().fit(X, y), fm.LeastSquaresRegressor().fit(X, y), baselines.with_ones(X)
    predicted, is_large = band.predict(X), len(y) > 1000

    def drawn():
        ax = fm.plot_observed(band, X, y, Figure().subplots())
        ax.figure.savefig(io.BytesIO(), format="png")
        return ax

    def saved_and_loaded():
        fm.save(band, folder / "model.json")
        return fm.load(folder / "model.json")

    def is_optimum(value):
        return close(value, band.objective_)

    features = {
        "predict": (lambda: line.predict(X), lambda a, b: close(a.center, design @ b[0]), 1),
        "score": (lambda: line.score(X, y), lambda a, b: close(a, r2_score(y, design @ b[0])), 2),
        "all criteria": (lambda: fm.metrics.evaluate(y, predicted), lambda a, _: is_optimum(a["TU"] / 2), None),
        "summary": (band.summary, lambda a, _: f"{len(y)}" in a, None),
        "sweep over 10 h": (lambda: fm.sweep_h(band, X, y), lambda a, _: is_optimum(a["objective"][0.5] / 2), None),
        "binding rows": (
            lambda: fm.binding_observations(band),
            lambda a, _: is_optimum(a["dual"] @ y[a["position"]]),
            None,
        ),
        "influence": (
            lambda: fm.influence(band, X, y),
            lambda a, _: set(a[a > 0].index) <= set(band.binding_labels_),
            None,
        ),
        "coefficient ranges": (
            lambda: fm.coefficient_ranges(band, X, y),
            lambda a, _: (a["low"] <= a["high"]).all(),
            None,
        ),
        "calibrate": (lambda: fm.calibrate(band, X, y), lambda a, _: fm.metrics.coverage(y, a.predict(X)) >= 0.9, None),
        "plot": (drawn, lambda a, _: len(a.lines) > 0, None),
        "save and load": (saved_and_loaded, lambda a, _: (a.predict(X) == predicted).all(), None),
    }
    for name, (ours, agrees, goal) in features.items():
        theirs = partial(np.linalg.lstsq, design, y)
        yield Case(name, label(X, "heavy tails"), ours, "lstsq", theirs, agrees, goal if is_large else None)


def resampling(_):
    for rows in (30, 5000):
        yield from _resampling(*inputs.crisp(rows, 4, "heavy tails"))


def _resampling(X, y):
    def folds_by_hand():
        total = 0.0
        for train, test in KFold(5).split(X):
            spreads = baselines.tanaka_by_linprog(X[train], y[train]).x[5:]
            total += 2 * np.abs(baselines.with_ones(X[test])).sum(axis=0) @ spreads
        return total

    def resamples_by_hand():
        """30 resamples, and the 30 subsamples that a band's intervals need as well."""
        sizes = [len(y)] * 30 + [round(len(y) ** 0.7)] * 30
        seeded = zip(map(np.random.default_rng, np.random.SeedSequence(0).spawn(60)), sizes, strict=True)
        draws = (random.choice(len(y), size, replace=size == len(y)) for random, size in seeded)
        return np.std([baselines.tanaka_by_linprog(X[rows], y[rows]).x[5:] for rows in draws][:30], axis=0, ddof=1)

    def same_deviations(ours, theirs):
        return close(ours.xs("spread", level="part")["std"], theirs, 1e-4)

    model, data = fm.TanakaRegressor(), label(X, "heavy tails")
    compared, resampled = partial(fm.compare, model, X, y, 5), partial(fm.bootstrap, model, X, y, 30)
    yield Case("compare, 5 folds", data, compared, "linprog loop", folds_by_hand, lambda a, b: close(a["TU"], b))
    yield Case("bootstrap, 30 draws", data, resampled, "linprog loop", resamples_by_hand, same_deviations)


SCRIPT = """
import sys, numpy, pandas, scipy.optimize
table = pandas.read_csv(sys.argv[1]); y = table.pop("y").to_numpy(); X = numpy.c_[numpy.ones(len(y)), table]
if sys.argv[2] == "linprog":
    rows, free = numpy.block([[X, -abs(X)], [-X, -abs(X)]]), [(None, None)] * X.shape[1]
    cost = numpy.r_[0 * X[0], abs(X).sum(0)]
    print(scipy.optimize.linprog(cost, rows, numpy.r_[y, -y], bounds=free + [(0, None)] * len(free)).fun)
else:
    print(pandas.Series(X @ numpy.linalg.lstsq(X, y)[0], name="y").to_csv(index=False))
"""


def files_and_commands(folder):
    command = [sys.executable, "-m", "fuzzymodels"]
    yield Case(
        "command --help", "", [*command, "--help"], "bare Python", [sys.executable, "-c", ""], lambda a, _: "fit" in a
    )
    for rows, columns in ((30, 4), (10_000, 100), (100_000, 10), (1_000_000, 10)):
        (X, y), path = inputs.crisp(rows, columns, "heavy tails"), folder / f"{rows}.csv"
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format="%.6f")
        data, goal, script = label(X, "CSV"), 2 if rows == 1_000_000 else None, [sys.executable, "-c", SCRIPT, path]
        yield Case(
            "read_table", data, partial(fm.read_table, path), "read_csv", partial(pd.read_csv, path), close, goal
        )
        fit = [*command, "fit", path, "--target", "y", "--json"]
        if rows in (30, 100_000):
            yield Case(
                "command fit",
                data,
                fit,
                "linprog script",
                [*script, "linprog"],
                lambda a, b: close(json.loads(a)["objective"], float(b)),
            )
        if rows in (30, 1_000_000):
            table, model = fm.read_table(path), folder / "line.json"
            fm.save(fm.LeastSquaresRegressor().fit(table.drop(columns="y"), table["y"]), model)

            def same_centres(ours, theirs):
                return close(*(pd.read_csv(io.StringIO(text))["y"] for text in (ours, theirs)))

            yield Case(
                "command predict",
                data,
                [*command, "predict", model, path],
                "lstsq script",
                [*script, "lstsq"],
                same_centres,
            )
        if rows == 100_000:
            compare = [
                *command,
                "compare",
                path,
                "--target",
                "y",
                "--models",
                "tanaka,least-squares",
                "--format",
                "csv",
            ]

            def same_optimum(ours, theirs):
                return close(pd.read_csv(io.StringIO(ours))["objective"][0], float(theirs))

            yield Case("command compare", data, compare, "linprog script", [*script, "linprog"], same_optimum)


def exports(folder):
    def same_constraints(*_):
        return len({(folder / name).read_text().count("\nc_") for name in ("ours.lp", "theirs.lp")}) == 1

    for rows in (30, 1000, 10_000):
        X, y = inputs.crisp(rows, 10, "ties")

        def direct(X=X, y=y):
            baselines.direct_pyomo_model(X, y).write(
                str(folder / "theirs.lp"), io_options={"symbolic_solver_labels": True}
            )

        ours = partial(fm.export, fm.TanakaRegressor(), X, y, folder / "ours.lp")
        yield Case("export to LP", label(X, "ties"), ours, "direct Pyomo", direct, same_constraints, 1.25)


GROUPS = [
    tanaka_against_solvers,
    least_absolute_against_sklearn,
    large_fuzzy_inputs,
    large_fits,
    variants,
    after_a_fit,
    resampling,
    files_and_commands,
    exports,
]
