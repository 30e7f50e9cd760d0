"""Sun and Lu (2017): trapezoidal least squares under the weakest t-norm."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fuzzymodels as fm

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from study import arguments, panels, show, side_by_side  # noqa: E402

PARTS = ["core_low", "core_high", "left", "right"]
options = arguments(__doc__, seeds=200)
solver, example = options.solver, fm.load_dataset("sun_lu")
X, y = example.X, example.y
printed = pd.read_csv(HERE / "published.csv", index_col=["model", "term"]).sort_index()


def estimates(fitted: fm.TWRegressor) -> pd.Series:
    return pd.Series({(term, part): getattr(b, part) for term, b in fitted.coefficients_.items() for part in PARTS})


fitted = fm.TWRegressor(prove=True, solver=solver).fit(X, y)
published = printed.loc["SL"].set_axis(PARTS, axis=1).stack()
side_by_side("Example 1: the paper's draw against ours (seed 0)", published, estimates(fitted))

draws = [fm.datasets.make_sun_lu(random_state=seed) for seed in range(options.seeds)]
refits = [fm.TWRegressor(prove=True, solver=solver).fit(draw[["x"]], draw["y"]) for draw in draws]
results = [fit.result_ for fit in (fitted, *refits)]
proven, largest_gap = sum(result.status == "optimal" for result in results), max(result.gap for result in results)
print(f"{proven} of {len(results)} fits are proven optimal. The largest gap is {largest_gap:.4%}.\n")
spread = pd.DataFrame([estimates(refit) for refit in refits])
table = pd.DataFrame({"published": published, "2.5%": spread.quantile(0.025), "97.5%": spread.quantile(0.975)})
table["inside"] = table["published"].between(table["2.5%"], table["97.5%"])
table["not identified"] = [sum(key in refit.unidentified_ for refit in refits) for key in table.index]
show(f"The published estimates against refits on {options.seeds} draws", table)
ranges = pd.DataFrame([refit.unidentified_.get(("intercept", "right"), (np.nan,) * 2) for refit in refits])
show("The intercept's right spread: median range where it is not identified", ranges.median().set_axis(["from", "to"]))

# The paper does not say how to read the tuples of its two comparison models. These readings are inferred.
readings = {
    "published SL": (lambda row: fm.trapezoidal(*row), "weakest"),
    "published CO": (lambda row: fm.from_vertices(*np.cumsum(row)), "min"),
    "published Z": (lambda row: fm.from_vertices(*row), "min"),
}
predictions = {"T_W least squares": fitted.predict(X)}
for name, (read, tnorm) in readings.items():
    intercept, slope = map(read, printed.loc[name.split()[1]].to_numpy())
    predictions[name] = fm.add(intercept, fm.multiply(slope, X["x"], tnorm), tnorm)
predictions["min t-norm least squares"] = fm.LeastSquaresRegressor("xu-li", solver=solver).fit(X, y).predict(X)
predictions["min t-norm least absolute"] = fm.LeastAbsoluteRegressor(solver=solver).fit(X, y).predict(X)
criteria = [fm.metrics.error_index, fm.metrics.similarity, fm.metrics.distance_criterion]
scores = {name: {criterion.name: criterion(y, fit) for criterion in criteria} for name, fit in predictions.items()}
show("Criteria summed over our 50 rows (the paper's table 2 is not available)", pd.DataFrame(scores).T)

if options.figure:
    figure, axes = panels(1, 2)
    truth, lines = printed.loc["truth"].set_axis(PARTS, axis=1).stack(), -np.arange(len(published))
    axes[0].plot((spread - truth).to_numpy().ravel(), np.tile(lines, len(spread)), "|", alpha=0.3, label="refits")
    axes[0].plot(published - truth, lines, "o", color="C3", label="published")
    axes[0].set_yticks(lines, [" ".join(key) for key in published.index])
    axes[0].set_xlabel("estimate minus true value")
    for name in ("T_W least squares", "min t-norm least squares"):
        axes[1].plot(y.array.right, predictions[name].right, ".", label=name)
    axes[1].axline((1.75, 1.75), slope=1, color="grey", linestyle="--", linewidth=1)
    axes[1].set(xlabel="observed right spread", ylabel="fitted right spread")
    for ax in axes:
        ax.legend(fontsize="small")
    figure.savefig(options.figure)
