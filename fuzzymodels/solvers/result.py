"""This module defines what a solve reports."""

from collections.abc import Hashable
from dataclasses import dataclass, field

Indexed = dict[str, dict[Hashable, float]]


@dataclass
class Stage:
    """A stage counts the solves of one step of a fit, such as "fit" or "tie-break", on one solver."""

    name: str
    solver: str
    problem_class: str
    solves: int = 0
    seconds: float = 0.0


@dataclass
class Result:
    """This is the outcome of a successful solve. A failed one raises.

    `status` is "optimal", "locally optimal" or "best found". No feasible point has a better objective than
    `bound`, and `gap` is |objective - bound| / |objective|; both are None where nothing is known.
    `duals[name][index]` is the change of the
    objective for a unit rise of that constraint's bound; constraints with slack are not listed.
    `variables[name][index]` holds the values of the variables that hooks added.
    `path` is "traced" if only the rows that matter were solved, and "whole" if the complete model was, for
    `path_reason`. `row_constraints` names the constraints that are indexed by the position of a row in the data.
    """

    status: str
    solver: str
    problem_class: str
    objective: float
    stages: list[Stage]
    seconds: float = 0.0
    message: str = ""
    path: str = ""
    path_reason: str = ""
    bound: float | None = None
    gap: float | None = None
    duals: Indexed = field(default_factory=dict, repr=False)
    variables: Indexed = field(default_factory=dict, repr=False)
    row_constraints: list[str] = field(default_factory=list, repr=False)
