"""Liu and Chen (2013): the most credible h."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fuzzymodels as fm

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from study import arguments, panels, show, side_by_side  # noqa: E402

options = arguments(__doc__, repeats=20)
solver, example = options.solver, fm.load_dataset("liu_chen")
X, y = example.X, example.y

at_zero, best = fm.TanakaRegressor(solver=solver).fit(X, y), fm.OptimalHRegressor(solver=solver).fit(X, y)
computed = {"z0": best.z0_, "p0": best.p0_, "p0 - z0": best.p0_ - best.z0_}
computed |= {"h*": best.h_, "credibility at h*": best.credibility_}
for name, term in {"intercept": "intercept", "slope": "x"}.items():
    computed[f"{name} centre"] = best.coefficients_[term].center
    computed[f"{name} spread at h = 0"] = at_zero.coefficients_[term].spread
    computed[f"{name} spread at h*"] = best.coefficients_[term].spread
side_by_side("First example", pd.read_csv(HERE / "published.csv", index_col=0)["value"], computed)


def by_row(h: float) -> pd.DataFrame:
    fit = fm.TanakaRegressor(h, solver=solver).fit(X, y).predict(X)
    membership, credibility = fm.metrics.mean_membership.rows(y, fit), fm.metrics.credibility.rows(y, fit)
    columns = {"fuzziness": fit.spread, "q": 1 - membership, "p": (1 - membership) / fit.spread}
    return pd.DataFrame(columns | {"membership": membership, "credibility": credibility}, index=y.index + 1)


rows = by_row(0)
show("Each row at h = 0 (the paper's table 2, which we do not have)", pd.concat([rows, rows.sum().to_frame("sum").T]))
show("Totals against h", fm.sweep_h(best, X, y)[["objective", "MDM", "credibility"]])


def held_out_credibility(X: pd.DataFrame, y: pd.Series, seed: int) -> dict[str, float]:
    """The paper's protocol: the credibility of the test rows, summed over ten random 80/20 splits."""
    random, totals = np.random.default_rng(seed), dict.fromkeys(["h*", "0", "0.5"], 0.0)
    for _ in range(10):
        test, train = np.split(random.permutation(len(y)), [round(0.2 * len(y))])
        models = fm.OptimalHRegressor(solver=solver), *(fm.TanakaRegressor(h, solver=solver) for h in (0, 0.5))
        for name, model in zip(totals, models, strict=True):
            predicted = model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
            totals[name] += fm.metrics.credibility(y.iloc[test], predicted)
    return totals


pupils, days = fm.load_dataset("math_achievement"), fm.load_dataset("temperatures")
real = {"math achievement": (pupils.X, pupils.y), "temperatures": (days.X.apply(fm.defuzzify), fm.defuzzify(days.y))}
welding, report = pd.read_csv(HERE / "published_welding.csv", index_col=0)["value"], {}
report["published, on welding data that we do not have"] = welding
for name, data in real.items():
    runs = pd.DataFrame([held_out_credibility(*data, seed) for seed in range(options.repeats)])
    gains = 100 * (runs[["h*"]].to_numpy() / runs[["0", "0.5"]] - 1).set_axis(welding.index, axis=1)
    report |= {f"{name}, {how} of {options.repeats} runs": gains.agg(how) for how in ("median", "min", "max")}
show("Held-out credibility of h*, in the 80/20 protocol", pd.DataFrame(report).T.rename_axis(columns=None))

if options.figure:
    figure, axes = panels(2, 2)
    curves = pd.concat({h: by_row(h) for h in np.arange(40) / 40})
    for ax, name in zip(axes, ["fuzziness", "membership", "credibility"], strict=False):
        ax.plot(curves[name].unstack(), label=[f"row {row}" for row in rows.index])
        ax.set(xlabel="h", ylabel=f"{name} of each row", yscale="log" if name == "fuzziness" else "linear")
    axes[0].legend(ncols=2, fontsize="small")
    fm.plot_credibility(best, X, y, axes[3]).set_ylabel("total credibility")
    figure.savefig(options.figure)
