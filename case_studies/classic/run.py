"""Every method on the field's four classic tables, in and out of sample."""

import sys
from pathlib import Path

import pandas as pd
from sklearn.model_selection import LeaveOneOut

import fuzzymodels as fm
from fuzzymodels.common.catalog import IN_ALL, MODELS

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from study import arguments, panels, show  # noqa: E402

# For a crisp y, the area error is only the fit's own area.
CRITERIA = {"five_points": "area_error", "sakawa_yano": "area_error", "crews": "area_error", "houses": "r2"}
options = arguments(__doc__, tables=len(CRITERIA))
models = {name: getattr(fm, MODELS[name])(solver=options.solver) for name in IN_ALL}
tables = {}
for name, criterion in list(CRITERIA.items())[: options.tables]:
    data = fm.load_dataset(name)
    fitted, held_out = (fm.compare(models, data.X, data.y, cv, errors="report") for cv in (None, LeaveOneOut()))
    columns = list(dict.fromkeys([criterion, "r2", "coverage"]))
    both = pd.concat({"in sample": fitted[columns], "held out": held_out[columns]}, axis=1)
    tables[name] = both.dropna().sort_values(("held out", criterion), ascending=criterion != "r2", kind="stable")
    show(f"{name}: {len(data.y)} rows, each held out once", tables[name])
    if criterion == "area_error":
        print(f"Any crisp prediction has the area error {data.y.array.area.sum():.4f}.")
    for model, reason in held_out["reason"].items():
        if reason:
            print(f"{model}: {reason}")
    print()

if options.figure:
    figure, axes = panels(2, 2)
    for ax, name in zip(axes, tables, strict=False):
        criterion = CRITERIA[name]
        table = tables[name].xs(criterion, axis=1, level=1)[::-1]
        ax.hlines(table.index, table["in sample"], table["held out"], color="0.8", zorder=0)
        ax.plot(table["in sample"], table.index, "o", markerfacecolor="white", color="C0", label="in sample")
        ax.plot(table["held out"], table.index, "o", color="C0", label="held out")
        ax.set(title=name, xlabel=criterion.replace("_", " "))
        ax.tick_params(axis="y", labelsize=7)
    axes[0].legend()
    figure.savefig(options.figure)
