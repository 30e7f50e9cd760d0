"""From a fit to a decision: the largest house that a budget buys, and what more certainty costs."""

import sys
from pathlib import Path

import pandas as pd
import pyomo.environ as pyo

import fuzzymodels as fm

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from study import arguments, panels, show  # noqa: E402

BUDGET, LEAST_MATERIAL = 1100, 2
DEMANDS = [(measure, degree) for measure in ("possibility", "necessity") for degree in (0.25, 0.5, 0.75, 1.0)]
options = arguments(__doc__)
houses = fm.load_dataset("houses")
price = fm.TanakaRegressor(h=0.5, solver=options.solver).fit(houses.X, houses.y)
print(price.summary(), end="\n\n")


def largest_house(measure, degree):
    m = pyo.ConcreteModel()
    # The fit says nothing about houses unlike those that it saw.
    m.x = pyo.Var(list(houses.X), bounds=lambda _, column: (houses.X[column].min(), houses.X[column].max()))
    m.x["material"].domain = pyo.Integers
    m.price = fm.embed(price, m.x)
    m.affordable = pyo.Constraint(expr=m.price.at_most(BUDGET, **{measure: degree}))
    m.good_enough = pyo.Constraint(expr=m.x["material"] >= LEAST_MATERIAL)
    m.buildable = pyo.Constraint(expr=m.x["second_floor"] <= m.x["first_floor"])
    m.space = pyo.Objective(expr=m.x["first_floor"] + m.x["second_floor"], sense=pyo.maximize)
    space, cost = fm.solve(m).objective, m.price.prediction()
    return {**m.x.extract_values(), "space": space, "price": cost.center, "spread": cost.spread}


decisions = pd.DataFrame([largest_house(*demand) for demand in DEMANDS], pd.MultiIndex.from_tuples(DEMANDS))
show(f"The largest house whose price is at most {BUDGET}", decisions)

if options.figure:
    figure, axes = panels(1, 2)
    axes[1].sharey(axes[0])
    for ax, (measure, rows) in zip(axes, decisions.groupby(level=0, sort=False), strict=True):
        ax.plot(rows.index.get_level_values(1), rows["space"], "o-", color="black")
        ax.set(xlabel=f"{measure} of staying within the budget", ylabel="floor space", xticks=[0.25, 0.5, 0.75, 1])
    figure.savefig(options.figure)
