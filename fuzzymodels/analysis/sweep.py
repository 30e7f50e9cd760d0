"""This module fits a band model over a range of h."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InfeasibleError
from fuzzymodels.common.tables import ResultTable
from fuzzymodels.core import BAND_CRITERIA
from fuzzymodels.core.capabilities import capability


def sweep_h(
    estimator: Any, X: Any, y: Any, levels: Iterable[float] | None = None, *, sample_weight: Any = None
) -> ResultTable:
    """Return the objective, the band's criteria and the estimates for each h, by default 0, 0.1, ..., 0.9.

    One solve serves all levels where the scaling law holds; `attrs["refitted"]` says whether it did not.
    A level at which the model is infeasible has `feasible` False and no numbers.
    """
    chosen = (np.arange(10) / 10).tolist() if levels is None else list(levels)
    for h in chosen:
        check_number("h", h, 0, 1)
    fits = capability(estimator, "fits_by_level", "sweep_h")(X, y, sample_weight)
    rows: list[dict[str, Any]] = []
    for h in chosen:
        try:
            fit = fits.fit(h)
        except InfeasibleError as error:
            failure = error
            rows.append({"feasible": False})
            continue
        row = {"objective": fit.result.objective, **fits.statistics(h, BAND_CRITERIA)}
        estimates = sorted(fit.predictor.estimates().items(), key=lambda item: fit.predictor.parts.index(item[0][1]))
        row |= {f"{part}[{term}]": value for (term, part), value in estimates}
        if fits.has_free_parameters:
            row |= {f"parameter[{name}]": value for name, value in fit.sample.features.parameters.items()}
        rows.append({"feasible": True} | {name: float(value) for name, value in row.items()})
    if rows and not any(row["feasible"] for row in rows):
        raise failure
    table = ResultTable(rows, index=pd.Index(chosen, name="h"))
    table.attrs["refitted"] = not fits.follow_scaling_law
    return table
