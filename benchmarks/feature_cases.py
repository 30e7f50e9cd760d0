"""Files, reports and users' own models, each beside the same job in pandas, matplotlib, SciPy or Pyomo."""

import io
from functools import partial
from importlib.util import find_spec

import baselines
import inputs
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from cases import Case, close, label
from matplotlib.figure import Figure
from scipy import stats
from scipy.optimize import linprog

import fuzzymodels as fm
from fuzzymodels.common.catalog import IN_ALL, MODELS

read_workbook = partial(pd.read_excel, engine="calamine")

# suffix: (the library that writes it, the rows of a large table, pandas' reader, its writer)
FORMATS = {
    "csv": ("pandas", 10_000, pd.read_csv, pd.DataFrame.to_csv),
    "xlsx": ("openpyxl", 2000, read_workbook, partial(pd.DataFrame.to_excel, engine="openpyxl")),
    "ods": ("odf", 500, read_workbook, partial(pd.DataFrame.to_excel, engine="odf")),
    "parquet": ("pyarrow", 300_000, pd.read_parquet, pd.DataFrame.to_parquet),
}


def tables(folder):
    for suffix, (library, large, read, write) in FORMATS.items():
        for rows in (30, large) if find_spec(library) else ():
            X, y = inputs.crisp(rows, 10, "heavy tails")
            frame, data = pd.DataFrame(X).add_prefix("x").assign(y=y), label(X, suffix)
            our_file, their_file = folder / f"ours.{suffix}", folder / f"theirs.{suffix}"
            theirs = partial(write, frame, their_file, index=False)
            theirs()
            if suffix != "csv":  # reading it is timed with the commands
                yield Case(
                    "read_table", data, partial(fm.read_table, their_file), "pandas", partial(read, their_file), close
                )
            if suffix != "ods":  # which is only read

                def is_read_back(*_, read=read, path=our_file, frame=frame):
                    return close(read(path), frame, 1e-12)

                yield Case(
                    "write_table", data, partial(fm.write_table, frame, our_file), "pandas", theirs, is_read_back
                )


def summaries(_):
    for columns in (4, 100):
        X, y = inputs.crisp(3 * columns, columns, "heavy tails")
        fitted = fm.TanakaRegressor().fit(X, y)

        def ours(fitted=fitted):
            summary = fitted.summary(float_format=".3f")
            return summary.to_latex(), summary.to_markdown(), summary.to_html()

        def theirs(fitted=fitted):
            table, shown = pd.DataFrame(fitted.estimates_.unstack()), "{:.3f}".format
            return (
                table.to_latex(float_format=shown),
                table.to_markdown(floatfmt=".3f"),
                table.to_html(float_format=shown),
            )

        def hold_every_estimate(ours, theirs, fitted=fitted):
            return all(f"{abs(value):.3f}" in text for value in fitted.estimates_ for text in (*ours, *theirs))

        yield Case("summary in three formats", f"{columns} inputs", ours, "pandas", theirs, hold_every_estimate)


def contrasts(_):
    for columns, resamples in ((4, 50), (40, 300)):
        X, y = inputs.crisp(10 * columns, columns, "heavy tails")
        intervals = fm.bootstrap(fm.LeastSquaresRegressor(), X, y, resamples)

        def theirs(draws=intervals.draws, n=10 * columns):
            low, middle, high = np.quantile(draws["x0"] - draws["x1"], [0.025, 0.5, 0.975], axis=0, method="weibull")
            expansion = np.sqrt(n / (n - 1)) * stats.t.ppf(0.975, n - 1) / stats.norm.ppf(0.975)
            return (middle + expansion * (np.array([low, high]) - middle)).T

        def same_ends(ours, theirs):
            return close(ours[["low", "high"]], theirs)

        ours, data = partial(intervals.contrast, {"x0": 1, "x1": -1}), f"{columns} inputs, {resamples} draws"
        yield Case("contrast", data, ours, "np.quantile", theirs, same_ends)


def effect_by_hand(fitted, X, y, ax):
    """With as many points as ours draws."""
    held, shown = np.tile(np.quantile(X, 0.5, axis=0, method="lower"), (200, 1)), slice(None, None, -(-len(X) // 2000))
    held[:, 0] = np.linspace(X[:, 0].min(), X[:, 0].max(), len(held))
    band = fitted.predict(held)
    ax.fill_between(held[:, 0], *band.support, alpha=0.3, label="support")
    ax.plot(held[:, 0], band.center, label="centre")
    ax.plot(X[shown, 0], y[shown] - (X[shown] - held[0])[:, 1:] @ fitted.coef_.center[1:], ".", label="observed")
    ax.legend()


def drawn(plot):
    """The two ends of the centre line, once the picture is rendered."""
    ax = Figure().subplots()
    plot(ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    return next(line for line in ax.lines if line.get_label() == "centre").get_xydata()[[0, -1]]


def effects(_):
    for rows in (30, 200_000):
        X, y = inputs.crisp(rows, 10, "sorted")
        fitted = fm.TanakaRegressor().fit(X, y)
        ours = partial(drawn, partial(fm.plot_effect, fitted, X, y, "x0"))
        theirs = partial(drawn, partial(effect_by_hand, fitted, X, y))
        yield Case("plot_effect", label(X, "sorted"), ours, "matplotlib by hand", theirs, close)


class Switching(fm.Response):
    """One line and one spread on each side of x0 = 2."""

    def declare(self, m):
        m.below, m.above = pyo.Var(m.terms), pyo.Var(m.terms)
        m.spread = pyo.Var(["below", "above"], domain=pyo.NonNegativeReals)

    def output(self, m, x):
        below, above = (sum(slopes[term] * x[term] for term in m.terms) for slopes in (m.below, m.above))
        spread = pyo.Expr_if(x["x0"] <= 2, m.spread["below"], m.spread["above"])
        return pyo.Expr_if(x["x0"] <= 2, below, above), spread, spread


class SwitchingBand(fm.TanakaRegressor):
    def response(self, sample):
        return Switching()


def switching_by_linprog(X, y):
    sides = np.c_[X[:, 0] <= 2, X[:, 0] > 2].astype(float)
    design = np.hstack([side[:, None] * baselines.with_ones(X) for side in sides.T])
    cost, limits = np.r_[0 * design[0], sides.sum(axis=0)], np.block([[design, -sides], [-design, -sides]])
    return linprog(cost, limits, np.r_[y, -y], bounds=(None, None)).fun


def responses(_):
    for rows in (30, 20_000):
        X, y = inputs.crisp(rows, 4, "sorted")
        ours, theirs = partial(SwitchingBand().fit, X, y), partial(switching_by_linprog, X, y)
        yield Case(
            "a user's response", label(X, "sorted"), ours, "linprog", theirs, lambda a, b: close(a.objective_, b)
        )


def transport(size, *, with_fixed_costs):
    """Ship from `size` depots to as many shops, perhaps with a cost for opening each depot."""
    random, sites = np.random.default_rng([2027, size]), range(size)
    cost, demand = random.uniform(1, 20, (size, size)).tolist(), random.integers(5, 30, size).tolist()
    m = pyo.ConcreteModel()
    m.ship = pyo.Var(sites, sites, domain=pyo.NonNegativeReals)
    m.open = pyo.Var(sites, domain=pyo.Binary if with_fixed_costs else pyo.UnitInterval)
    m.supply = pyo.Constraint(sites, rule=lambda m, i: sum(m.ship[i, j] for j in sites) <= 60 * m.open[i])
    m.demand = pyo.Constraint(sites, rule=lambda m, j: sum(m.ship[i, j] for i in sites) >= demand[j])
    m.cost = pyo.Objective(expr=sum(cost[i][j] * m.ship[i, j] for i, j in m.ship) + 100 * sum(m.open.values()))
    return m


def solved(solve, model):
    """From no start, which a former run would leave behind."""
    for variable in model.open.values():
        variable.value = None
    solve(model)
    return pyo.value(model.cost)


def own_models(_):
    for size, kind in ((5, "LP"), (100, "LP"), (15, "MILP")):
        model = transport(size, with_fixed_costs=kind == "MILP")
        ours, theirs = partial(solved, fm.solve, model), partial(solved, by_pyomos_highs, model)
        data = f"{model.nvariables():,} variables, {kind}"
        yield Case("fm.solve", data, ours, "Pyomo's HiGHS", theirs, partial(close, tolerance=1e-4))


def by_pyomos_highs(model):
    pyo.SolverFactory("highs").solve(model)


def scores_by_a_loop(X, y):
    return [getattr(fm, MODELS[name])().fit(X, y).score(X, y) for name in IN_ALL]


def all_methods(_):
    for rows, columns in ((30, 1), (400, 10)):
        X, centres = inputs.crisp(rows, columns, "heavy tails")
        y = fm.triangular(centres, 1 + abs(centres) / 10, 1 + abs(centres) / 5)
        ours, theirs = partial(fm.compare, "all", X, y), partial(scores_by_a_loop, X, y)
        yield Case("compare, all", label(X, "fuzzy y"), ours, "a loop of fits", theirs, lambda a, b: close(a["r2"], b))


def features(folder):
    for group in (tables, summaries, contrasts, effects, responses, own_models, all_methods):
        yield from group(folder)
