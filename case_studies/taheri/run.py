"""Taheri, Asadi and Shiralipour: predicting achievement in mathematics."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import fuzzymodels as fm

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from study import arguments, panels, show, side_by_side  # noqa: E402

PHILOSOPHY = "philosophic_mindedness"
options = arguments(__doc__)
solver, pupils = options.solver, fm.load_dataset("math_achievement")
X, y = pupils.X, pupils.y
text = json.loads((HERE / "published_text.json").read_text())
table2 = pd.read_csv(HERE / "published_table2.csv", index_col=0)
table3 = pd.read_csv(HERE / "published_table3.csv", index_col=0)

described = pd.concat(
    [pupils.frame.mean().rename("mean"), pupils.frame.std().rename("sd"), pupils.frame.corr()], axis=1
)
side_by_side("Table 2: means, deviations and correlations", table2.stack().dropna(), described.stack())
weights = dict(zip(["intercept", *X], text["objective_weights"], strict=True))
side_by_side("The objective's weights, which should be the column sums", weights, {"intercept": len(X), **X.sum()})


def no_negative_centres(m: Any) -> list[Any]:
    """LINGO, which the authors used, takes every variable as non-negative unless told otherwise."""
    return [m.center[term] >= 0 for term in m.terms]


def printed_objective(m: Any) -> None:
    m.objective.deactivate()
    m.printed = pyo.Objective(expr=sum(weights[term] * m.spread[term] for term in m.terms))


def without_philosophy(m: Any) -> list[Any]:
    return [*no_negative_centres(m), m.center[PHILOSOPHY] == 0, m.spread[PHILOSOPHY] == 0]


steps = {
    "1 the LP as stated": fm.TanakaRegressor(0.5, solver=solver),
    "2 centres >= 0": fm.TanakaRegressor(0.5, solver=solver, constraints=no_negative_centres),
    "3 printed weights": fm.TanakaRegressor(
        0.5, solver=solver, constraints=no_negative_centres, extend=printed_objective
    ),
    "4 last input dropped": fm.TanakaRegressor(
        0.5, solver=solver, constraints=without_philosophy, extend=printed_objective
    ),
}


def as_table3(model: fm.TanakaRegressor) -> pd.DataFrame:
    names = {
        f"{part}[{term}]": f"{part[0].replace('c', 'a')}{j}"
        for part in ("center", "spread")
        for j, term in enumerate(weights)
    }
    return fm.sweep_h(model, X, y, table3.index).rename(columns=names)[table3.columns]


tables = {name: as_table3(model.fit(X, y)) for name, model in steps.items()}
at_half = {"published": table3.loc[0.5]} | {name: table.loc[0.5] for name, table in tables.items()}
show("From the LP as stated to the closest match, at h = 0.5 (a: centres, s: spreads)", pd.DataFrame(at_half))
indices = ["TU", "IC", "MDM"]
side_by_side("Table 3 against step 1", table3[indices].stack(), tables["1 the LP as stated"].stack())
side_by_side("Table 3 against step 4", table3.stack(), tables["4 last input dropped"].stack())
own_tu = 2 * table3[[f"s{j}" for j in range(5)]] @ np.r_[len(X), X.sum()]
side_by_side("Table 3's TU against that of its own coefficients on these rows", table3["TU"], own_tu)

# The paper's new student is its first pupil, whose row supplies the input that the paper leaves out.
student = X.iloc[[0]].assign(**text["new_student"])
for name in ("1 the LP as stated", "4 last input dropped"):
    prediction = steps[name].predict(student)[0]
    side_by_side(
        f"The new student, step {name}", text["prediction"], {"centre": prediction.center, "spread": prediction.spread}
    )

asymmetric = fm.TanakaRegressor(0.5, symmetric=False, solver=solver).fit(X, y)
print(f"The asymmetric model of the paper's appendix, for which it prints no figures\n{asymmetric.summary()}\n")

stated = steps["1 the LP as stated"]
show("Philosophic-mindedness over all optima of the LP as stated", fm.coefficient_ranges(stated, X, y).loc[PHILOSOPHY])
without = {name: fm.TanakaRegressor(0.5, solver=solver).fit(X.drop(columns=name), y).objective_ for name in X}
show("The rise in fuzziness without each input (%)", 100 * (pd.Series(without) / stated.objective_ - 1))
show("Its 95% bootstrap intervals", fm.bootstrap(stated, X, y).loc[PHILOSOPHY, ["estimate", "low", "high"]])

if options.figure:
    figure, axes = panels(1, 3)
    fm.plot_observed(stated, X, y, axes[0]).set_title("The LP as stated, h = 0.5")
    fm.plot_coefficients(stated, axes[1]).set_title("Its coefficients")
    shown = {"published": fm.triangular(*text["prediction"].values())}
    shown |= {f"step {name[0]}": steps[name].predict(student)[0] for name in list(steps)[:2] + list(steps)[3:]}
    fm.plot_membership(shown, axes[2]).set_title("The new student")
    figure.savefig(options.figure)
