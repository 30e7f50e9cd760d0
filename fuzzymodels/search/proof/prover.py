"""The proof starts here. This module has its settings, its rules for stopping, and its report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fuzzymodels.common.arrays import blocks
from fuzzymodels.search.proof.effort import LOST_CAUSE_SHARE, Effort, is_within_reach, is_worth_more
from fuzzymodels.search.proof.incumbent import Incumbent
from fuzzymodels.search.proof.sign_bounds import CoreBounds
from fuzzymodels.search.proof.sign_tree import SignTree
from fuzzymodels.search.proof.statement import Solution, Statement
from fuzzymodels.solvers.limits import OPTIMAL_GAP

LEAST_GAP = 1e-6  # the boxes' QPs are no more accurate than this
BLOCK_ROWS = 4096
RESIDUAL_ERROR = 2e-15  # the error of a residual, as a share of y
EXACT_FIT = 1e-13  # residuals of this share of y are all rounding


@dataclass(frozen=True)
class Proof:
    """No allowed coefficients have a loss below `bound`.

    gap           (loss - bound) / loss, or 0 for a fit that is exact up to rounding
    rounding      the loss up to which a fit is exact
    is_optimal    whether the gap has reached its target
    is_open       whether more work could raise the bound
    work, boxes   the work spent, in the units of the allowance, and the number of boxes that were bounded
    """

    solution: Solution
    bound: float
    gap: float
    rounding: float
    is_optimal: bool
    is_open: bool
    work: int
    boxes: int


def prove(
    statement: Statement,
    start: Solution,
    *,
    gap: float = OPTIMAL_GAP,
    allowance: int | None = None,
    with_boxes: bool = True,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Callable[[float], object] = lambda gap: None,
) -> Proof:
    """Find the best coefficients from a feasible `start`, and bound the loss from below. The bound is always valid.

    gap            the relative gap at which to stop
    allowance      the most work to spend, such as `AUTOMATIC_ALLOWANCE`; a proof out of its reach is given up early
    with_boxes     if false, only the cores' cheap bound is sought
    should_stop    asked before each batch of work
    progress       gets the gap before each batch of work
    """
    incumbent, effort = Incumbent(start, max(gap, LEAST_GAP)), Effort()
    cores = CoreBounds(statement, start.signs)
    for rows in blocks(statement.rows, BLOCK_ROWS):
        if should_stop():
            break
        cores.add(rows)

    terms = len(start.signs)
    candidates = terms + int(np.count_nonzero(start.signs))
    with_boxes &= allowance is None or is_within_reach(allowance, statement.rows, terms, candidates)
    most_work = np.inf if allowance is None else allowance
    if not with_boxes:
        most_work *= LOST_CAUSE_SHARE
    tree = SignTree(statement, cores, incumbent, effort)
    while True:
        proof = _proof(tree, incumbent, cores.size_of_y, effort)
        progress(proof.gap)
        if proof.is_optimal or not tree.is_open or (tree.needs_boxes and not with_boxes):
            return proof
        if not is_worth_more(most_work, effort.work, proof.gap - incumbent.gap) or should_stop():
            return proof
        tree.step()


def _proof(tree: SignTree, incumbent: Incumbent, size_of_y: float, effort: Effort) -> Proof:
    loss = incumbent.loss
    bound = float(max(np.sqrt(min(tree.bound, loss)) - RESIDUAL_ERROR * size_of_y, 0.0) ** 2)
    rounding = (EXACT_FIT * size_of_y) ** 2
    gap = 0.0 if loss <= rounding else 1 - bound / loss
    return Proof(
        incumbent.solution, bound, gap, rounding, gap <= incumbent.gap, tree.can_raise_bound, effort.work, effort.boxes
    )
