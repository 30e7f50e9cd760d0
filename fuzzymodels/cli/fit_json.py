"""This module writes what `fit --json` prints."""

import json
import math
from dataclasses import asdict
from typing import Any

from fuzzymodels.cli.data import Training
from fuzzymodels.core.capabilities import capability
from fuzzymodels.core.wrapper import unwrapped
from fuzzymodels.numbers.trapezoid import PARTS


def as_json(model: str, estimator: Any, data: Training, intervals: Any) -> str:
    capability(unwrapped(estimator)[0], "result_", "--json")
    result = estimator.result_
    document = {"model": model, "objective": estimator.objective_, "solver": result.solver, "status": result.status}
    document |= {"bound": result.bound, "gap": _finite(result.gap)}
    for name in ("h", "credibility", "z0", "p0", "outliers", "signs", "aliased"):
        if hasattr(estimator, f"{name}_"):
            document[name] = getattr(estimator, f"{name}_")
    if hasattr(estimator, "link"):
        document["link"] = estimator.link
    if estimator.formula is not None:
        document |= {"formula": estimator.formula, "parameters": estimator.parameters_}
    if hasattr(estimator, "unidentified_"):
        document["unidentified"] = [
            {"term": term, "spread": side, "low": low, "high": _finite(high)}
            for (term, side), (low, high) in estimator.unidentified_.items()
        ]
    if hasattr(estimator, "coefficients_"):
        by_term = estimator.coefficients_.items()
        document["coefficients"] = {term: dict(zip(PARTS, value.parts, strict=True)) for term, value in by_term}
    else:
        document["estimates"] = [
            {"term": term, "part": part, "value": value} for (term, part), value in estimator.estimates().items()
        ]
    if intervals is not None:
        document["intervals"] = [
            {"term": term, "part": part, "low": _finite(row["low"]), "high": _finite(row["high"])}
            for (term, part), row in intervals.iterrows()
        ]
    document |= {
        "criteria": {name: _finite(value) for name, value in estimator.statistics_.items()},
        "left_out": {name: value.left_out for name, value in estimator.statistics_.items() if value.left_out},
        "stages": [{key: value for key, value in asdict(stage).items() if key != "seconds"} for stage in result.stages],
        "message": result.message,
        "rows": estimator.n_rows_,
        "dropped": data.report["dropped"],
        "read_as": data.report["read_as"],
    }
    return json.dumps(document, indent=2, default=str)


def _finite(value: float | None) -> float | None:
    """JSON has no infinity and no NaN."""
    return value if value is not None and math.isfinite(value) else None
