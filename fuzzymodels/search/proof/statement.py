"""This module states what is to be proved, as plain arrays in the user's units.

The variables v are all terms' core_low, then their core_high, left and right, then any others that the
constraints use. For one pattern of signs the fit minimises, over the sides i of the rows,

    loss(v) = sum_i w_i (rest e_i^2 + spread (t_i - z_i)^2)

    e_i = core_i(v) - y_core_i          the error of the core, which is linear
    z_i = y_spread_i + lean e_i         the spread that would fit best, which is linear
    t_i = max_k candidate_ik(v)         the fitted spread

`rest`, `spread` and `lean` are the constants of the `Distance`. The proof relies on three facts about `Sides`: no
variable is in two candidates, no candidate is negative at a feasible point, and a term's factors depend on no sign
but its own.
"""

from collections.abc import Callable
from dataclasses import dataclass

from fuzzymodels.common.arrays import Floats
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.responses.weakest import Sides
from fuzzymodels.solvers.inequalities import Inequalities


@dataclass(frozen=True)
class Statement:
    """This is a fit over all patterns that differ from its start's only in the `free` terms.

    A pattern has 1 or -1 for a term whose coefficient keeps to one side of zero, and 0 for the others.

    sides(signs, rows)    the sides of a slice of the rows
    limits(signs)         the constraints on the variables

    The limits must imply core_low <= core_high, with core_low >= 0 under the sign 1 and core_high <= 0 under -1.
    """

    rows: int
    free: list[int]
    distance: Distance
    sides: Callable[[Floats, slice], Sides]
    limits: Callable[[Floats], Inequalities]


@dataclass(frozen=True)
class Solution:
    """This is a feasible point, with its pattern of signs."""

    signs: Floats
    v: Floats
    loss: float
