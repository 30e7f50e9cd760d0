"""Which constraints make a model infeasible."""

from typing import Any

from fuzzymodels.common.tables import ResultTable
from fuzzymodels.core.capabilities import capability


def conflicts(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> ResultTable:
    """Constraints, bounds and observations that cannot all hold, but can without any one of them.

    Empty if the model is feasible. There may be other conflicts besides.
    """
    found = capability(estimator, "conflict", "conflicts")(X, y, sample_weight)
    return ResultTable(found, columns=["kind", "name", "statement"])
