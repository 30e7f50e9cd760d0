"""Many terms: categories with hundreds of levels, hundreds of columns, and a choice among the columns."""

from functools import partial

import baselines
import inputs
import pyomo.environ as pyo
from cases import Case, label, same_objective
from scipy.optimize import linprog, milp

import fuzzymodels as fm

_BYTES_FOR_A_NONZERO = 2000  # of the inputs; a dense table of 500 levels alone takes 1,300


def many_levels(_):
    for rows, levels in ((5000, (500,)), (5000, (200, 100)), (20_000, (2000,))):
        X, y = inputs.categories(rows, levels)
        design, data = baselines.sparse_design(X), f"{rows:,} rows, {' + '.join(f'{n:,}' for n in levels)} levels"
        megabytes = _BYTES_FOR_A_NONZERO * design.nnz / 1e6
        for name, model, arguments in (
            ("Tanaka", fm.TanakaRegressor(), baselines.sparse_tanaka(design, y)),
            ("least absolute", fm.LeastAbsoluteRegressor(), baselines.sparse_least_absolute(design, y)),
        ):
            theirs = partial(linprog, **arguments)
            yield Case(name, data, partial(model.fit, X, y), "sparse linprog", theirs, same_objective, 2, megabytes)


def many_columns(_):
    X, y = inputs.crisp(3000, 300, "sorted")
    ours, theirs = partial(fm.TanakaRegressor().fit, X, y), partial(linprog, **baselines.linprog_arguments(X, y))
    yield Case("Tanaka", label(X, "sorted"), ours, "linprog", theirs, same_objective, 0.5)


def at_most(count, size):
    """`constraints=` for at most `count` slopes that are not 0, each within ± size."""

    def select(m):
        slopes = [term for term in m.terms if term != "intercept"]
        m.is_used = pyo.Var(slopes, domain=pyo.Binary)
        m.above = pyo.Constraint(slopes, rule=lambda m, j: m.center[j] >= -size * m.is_used[j])
        m.below = pyo.Constraint(slopes, rule=lambda m, j: m.center[j] <= size * m.is_used[j])
        m.few = pyo.Constraint(expr=sum(m.is_used.values()) <= count)

    return select


def selection(_):
    for rows, columns, count, kind, goal in ((200, 8, 3, "ties", None), (5000, 8, 3, "heavy tails", 1)):
        X, y = inputs.crisp(rows, columns, kind)
        ours = partial(fm.LeastAbsoluteRegressor(constraints=at_most(count, 10)).fit, X, y)
        theirs = partial(milp, **baselines.selection_arguments(X, y, count, 10))
        yield Case(f"least absolute, best {count} inputs", label(X, kind), ours, "milp", theirs, same_objective, goal)
