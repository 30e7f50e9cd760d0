"""Real fuzzy inputs and output: a day in Seattle from the same day in San Francisco."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

import fuzzymodels as fm

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from study import arguments, panels, show  # noqa: E402

CRITERIA = ["r2", "xu_li_error", "error_index", "similarity", "distance_criterion", "coverage"]
options = arguments(__doc__)
solver, days = options.solver, fm.load_dataset("temperatures")
dates = pd.to_datetime(days.y.index)

# Seattle warms earlier in the year than San Francisco, which one slope cannot express.
angle = 2 * np.pi * dates.day_of_year / 365
inputs = {
    "San Francisco alone": days.X,
    "San Francisco and the season": days.X.assign(cos=np.cos(angle), sin=np.sin(angle)),
}
fuzzy_models = {
    "T_W": fm.TWRegressor(solver=solver),
    "least squares": fm.LeastSquaresRegressor("xu-li", solver=solver),
    "least absolute": fm.LeastAbsoluteRegressor(solver=solver),
}
band_models = {"Tanaka, on centroids": fm.TanakaRegressor(solver=solver)}
# Neighbouring days are nearly alike, so whole months are held out: every fourth one at a time.
folds = PredefinedSplit(dates.month % 4)
for title, X in inputs.items():
    tables = fm.compare(fuzzy_models, X, days.y, folds), fm.compare(band_models, X.apply(fm.defuzzify), days.y, folds)
    show(f"{title}: all 365 days, each held out once", pd.concat(tables)[CRITERIA])

if options.figure:
    figure, axes = panels(1, 2)
    for ax, (title, X) in zip(axes, inputs.items(), strict=True):
        train, test = next(folds.split())
        fitted = fuzzy_models["T_W"].fit(X.iloc[train], days.y.iloc[train])
        fm.plot_observed(fitted, X.iloc[test[::3]], days.y.iloc[test[::3]], ax).set_title(f"T_W: {title}")
    figure.savefig(options.figure)
