"""Rebuild the bundled data set from the hourly temperatures. Needs `pip install vega_datasets`."""

from pathlib import Path

import pandas as pd
from vega_datasets import local_data

import fuzzymodels as fm

days = {}
for city, hourly in {"san_francisco": local_data.sf_temps(), "seattle": local_data.seattle_temps()}.items():
    by_day = hourly["date"].dt.strftime("%Y-%m-%d")
    trapezoids = fm.from_replicates(hourly["temp"], by=by_day, quantiles=(0, 0.25, 0.75, 1))
    # Quartiles of readings with one decimal have three at most.
    parts = [part.round(3) for part in trapezoids.array.parts]
    days[city] = pd.Series(fm.trapezoidal(*parts), index=trapezoids.index)
fm.write_table(pd.DataFrame(days), Path(__file__).parents[2] / "fuzzymodels" / "datasets" / "temperatures.csv")
