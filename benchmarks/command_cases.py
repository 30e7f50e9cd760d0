"""Features through the command line, each beside a script that does the same job.

A script is the source of a function here, run in a process of its own, so it pays only for its own imports.
"""

import inspect
import io
import json
import re
import sys
from importlib.util import find_spec

import baselines
import inputs
import numpy as np
import pandas as pd
from cases import Case, close, label
from scipy import optimize

import fuzzymodels as fm

RESAMPLES = 49
SECONDS = 0.5  # the time limit
SLACK = 1 + 1e-3  # the gap at which both searches for outliers may stop


def command(name, path, options):
    return [sys.executable, "-m", "fuzzymodels", name, path, "--target", "y", *options.split()]


def script(job, *arguments, helpers=()):
    """The command that prints `job(*arguments)` as JSON."""
    source = "\n".join(map(inspect.getsource, (baselines.with_ones, *helpers, job)))
    imports = "import json, numpy as np, pandas as pd\n" + "from scipy import optimize\n" * ("optimize." in source)
    call = f"print(json.dumps({job.__name__}(*{json.dumps(arguments, default=str)})))"
    return [sys.executable, "-c", imports + source.replace("baselines.", "") + call]


def as_json(agrees):
    return lambda ours, theirs: agrees(json.loads(ours), json.loads(theirs))


def as_table(agrees):
    return lambda ours, theirs: agrees(pd.read_csv(io.StringIO(ours)), json.loads(theirs))


def written(path, X, y):
    fm.write_table(pd.DataFrame(X).rename(columns=lambda c: f"x{c}" if isinstance(c, int) else c).assign(y=y), path)
    return path


def read_crisp(path):
    table = pd.read_csv(path)
    return baselines.with_ones(table.drop(columns="y")), table["y"].to_numpy()


def latex_by_linprog(path):
    table = pd.read_excel(path, engine="calamine")
    found = optimize.linprog(**baselines.linprog_arguments(np.c_[np.log(table.t), table.t * table.b], table.y))
    return pd.DataFrame(found.x.reshape(2, -1).T, ["intercept", "log(t)", "t:b"]).to_latex(float_format="%.6f")


def same_latex_cells(ours, theirs):
    ours, theirs = (np.array(re.findall(r"& \$?(-?\d+\.\d{6})", text), float) for text in (ours, json.loads(theirs)))
    return len(ours) == len(theirs) == 6 and close(ours, theirs, 1e-5)


def rate_by_curve_fit(path):
    table = pd.read_csv(path)
    return optimize.curve_fit(lambda t, a, b, k: a + b * np.exp(-k * t), *table[["t", "y"]].to_numpy().T)[0][2]


def formulas(folder):
    for rows in (30, 20_000):
        random = np.random.default_rng([2027, rows])
        X = pd.DataFrame({"t": random.uniform(0.1, 8, rows), "b": random.normal(size=rows)})
        y = 1 + 4 * np.exp(-0.7 * X.t) + random.normal(0, 0.1, rows)
        path = written(folder / "decay.xlsx", X, y)
        ours = command("fit", path, "--formula log(t)+t:b --format latex --float-format .6f")
        theirs, data = script(latex_by_linprog, path, helpers=[baselines.linprog_arguments]), label(X, "xlsx")
        yield Case("command fit, a formula to LaTeX", data, ours, "linprog script", theirs, same_latex_cells)
        path, data = written(folder / "decay.csv", X, y), label(X, "CSV")
        ours = command("fit", path, "--model least-squares --formula exp(-k*t) --parameters k=0.01:5 --json")
        theirs, agrees = script(rate_by_curve_fit, path), as_json(lambda a, b: close(a["parameters"]["k"], b, 1e-4))
        yield Case("command fit, --parameters", data, ours, "curve_fit script", theirs, agrees)


def vertices_by_lstsq(path):
    table = pd.read_parquet(path)
    y, left, right = (table.pop(name) for name in ("y", "y_left_spread", "y_right_spread"))
    return np.linalg.lstsq(baselines.with_ones(table), np.c_[y - left, y, y + right])[0].T.ravel().tolist()


def a_comparison_method(folder):
    for rows, columns in ((30, 4), (200_000, 10)) if find_spec("pyarrow") else ():
        X, y = inputs.crisp(rows, columns, "sorted")
        path = written(folder / "table.parquet", X, fm.fuzzify(y, percent=(10, 20)))
        ours, theirs = command("fit", path, "--model vertex --json"), script(vertices_by_lstsq, path)
        agrees = as_json(lambda a, b: close([estimate["value"] for estimate in a["estimates"]], b))
        yield Case("command fit, vertex", label(X, "Parquet"), ours, "lstsq script", theirs, agrees)


def scores_by_a_loop(path):
    """No other library has these methods, so this one uses ours."""
    import fuzzymodels as fm
    from fuzzymodels.common.catalog import IN_ALL, MODELS

    table = fm.read_table(path)
    X, y = table.drop(columns="y"), table["y"]
    return [getattr(fm, MODELS[name])().fit(X, y).score(X, y) for name in IN_ALL]


def all_methods(folder):
    for rows, columns in ((30, 1), (400, 10)):
        X, y = inputs.crisp(rows, columns, "heavy tails")
        path = written(folder / "all.csv", X, fm.triangular(y, 1 + abs(y) / 10, 1 + abs(y) / 5))
        ours, theirs = command("compare", path, "--models all --format csv"), script(scores_by_a_loop, path)
        agrees = as_table(lambda a, b: close(a["r2"], b))
        yield Case("command compare, all", label(X, "CSV"), ours, "a script's loop of fits", theirs, agrees)


def tw_loss_by_slsqp(path):
    from types import SimpleNamespace

    table = pd.read_csv(path).to_numpy()
    *columns, y = np.ascontiguousarray(table.T).reshape(-1, 4, len(table))
    X = {j: SimpleNamespace(array=SimpleNamespace(parts=parts)) for j, parts in enumerate(columns)}
    y = np.rec.fromarrays([*y, (y[0] + y[1]) / 2], names="core_low,core_high,left,right,center")
    return baselines.tw_by_slsqp(X, y)


def weakest_t_norm(folder):
    for feature, rows, columns, gap in (("T_W, proven", 50, 3, 1e-3), ("T_W", 5000, 5, 1)):

        def is_no_worse(ours, their_loss, gap=gap):
            return ours["gap"] <= gap and ours["bound"] <= ours["objective"] <= their_loss * (1 + 1e-9)

        X, y = inputs.fuzzy(rows, columns)
        path = written(folder / "trapezoids.csv", X, y)
        ours = command("fit", path, "--model tw --json")
        theirs = script(tw_loss_by_slsqp, path, helpers=[baselines.tw_factors, baselines.tw_by_slsqp])
        yield Case(f"command fit, {feature}", label(X, "CSV"), ours, "SLSQP script", theirs, as_json(is_no_worse))


def deviations_by_lstsq(path, resamples):
    design, y = read_crisp(path)
    draws = (np.random.default_rng(seed).integers(len(y), size=len(y)) for seed in range(resamples))
    return np.std([np.linalg.lstsq(design[rows], y[rows])[0] for rows in draws], axis=0, ddof=1).tolist()


def p_values_by_lstsq(path, resamples):
    (design, y), random = read_crisp(path), np.random.default_rng(0)
    observed, p_values = np.linalg.lstsq(design, y)[1][0], []
    for column in range(1, design.shape[1]):
        shuffled, as_good = design.copy(), 1
        for _ in range(resamples):
            random.shuffle(shuffled[:, column])
            as_good += np.linalg.lstsq(shuffled, y)[1][0] <= observed
        p_values.append(as_good / (1 + resamples))
    return p_values


def resampling(folder):
    """The draws differ, so the answers agree only as two samples do."""

    def similar_deviations(ours, theirs):
        return np.allclose(ours["std"][ours["part"] == "center"], theirs, rtol=0.5)

    def same_strongest(ours, theirs):
        return close(ours["p_value"][np.argmin(theirs)], min(theirs))

    for rows in (30, 2000):
        X, y = inputs.crisp(rows, 3, "sorted")
        path, options = written(folder / "rows.csv", X, y), f"--model least-squares --resamples {RESAMPLES}"
        for name, job, agrees in [
            ("bootstrap", deviations_by_lstsq, similar_deviations),
            ("significance", p_values_by_lstsq, same_strongest),
        ]:
            ours = command(name, path, f"{options} --format csv")
            theirs = script(job, path, RESAMPLES, helpers=[read_crisp])
            yield Case(f"command {name}", label(X, "CSV"), ours, "lstsq script", theirs, as_table(agrees))


def outliers_by_milp(path, count, seconds):
    """The bound and the best objective of the big-M model."""
    from scipy import sparse

    design, y = read_crisp(path)
    lp, leave = baselines.linprog_arguments(design[:, 1:], y), -2 * np.ptp(y) * sparse.eye_array(len(y))
    matrix = sparse.block_array([[lp["A_ub"], sparse.vstack([leave, leave])], [None, np.ones((1, len(y)))]])
    is_binary = np.r_[0 * lp["c"], np.ones(len(y))]
    lowest = np.r_[np.full(design.shape[1], -np.inf), np.zeros(design.shape[1] + len(y))]
    found = optimize.milp(
        np.r_[lp["c"], 0 * y],
        integrality=is_binary,
        bounds=(lowest, np.where(is_binary, 1, np.inf)),
        constraints=(matrix, -np.inf, np.r_[lp["b_ub"], count]),
        options={"time_limit": seconds},
    )
    return (found.mip_dual_bound, found.fun) if found.x is not None else (0, np.inf)


def time_limits(folder):
    """The small search ends by itself, and the limit stops the large one."""

    def bounds_hold(ours, theirs):
        their_bound, their_best = theirs
        return (ours["bound"] or 0) <= their_best * SLACK and their_bound <= ours["objective"] * SLACK

    for rows, count in ((30, 2), (2000, 40)):
        X, y = inputs.crisp(rows, 4, "sorted")
        path = written(folder / "outliers.csv", X, y)
        ours = command("fit", path, f"--param max_outliers={count} --time-limit {SECONDS} --json")
        theirs = script(outliers_by_milp, path, count, SECONDS, helpers=[read_crisp, baselines.linprog_arguments])
        yield Case("command fit, --time-limit", label(X, "CSV"), ours, "milp script", theirs, as_json(bounds_hold))


def commands(folder):
    for group in (formulas, a_comparison_method, all_methods, weakest_t_norm, resampling, time_limits):
        yield from group(folder)
