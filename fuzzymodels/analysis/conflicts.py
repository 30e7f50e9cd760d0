"""This module finds which constraints make a model infeasible."""

from typing import Any

from fuzzymodels.common.tables import ResultTable
from fuzzymodels.core.capabilities import capability


def conflicts(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> ResultTable:
    """Return constraints, bounds and observations that cannot all hold, but can without any one of them.

    The table is empty if the model is feasible. There may be other conflicts besides.
    """
    found = capability(estimator, "conflict", "conflicts")(X, y, sample_weight)
    return ResultTable(found, columns=["kind", "name", "statement"])
