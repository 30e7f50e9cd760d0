"""This module counts work in a way that depends on no machine or clock, and says when to stop spending it.

The unit is one coordinate of one side in one box. Everything else is counted by its cost relative to that.
"""

from dataclasses import dataclass

AUTOMATIC_ALLOWANCE = 60_000_000  # a few seconds
USUAL_SHARE = 0.5  # of the allowance; the rest is only for a proof that is nearly done

BATCH_WORK = 15_000  # the cost of a batch's numpy calls, whatever its size
QP_WORK = 3  # of a box's small QPs, for each entry of their matrices
CALL_WORK = 1_000  # of one small least squares

# Hardly a proof has needed fewer boxes than LEAST_BOXES * BOX_GROWTH ** (number of candidates).
LEAST_BOXES, BOX_GROWTH = 10, 1.75
LOST_CAUSE_SHARE = 0.015  # of the allowance, for the cheap bounds of a proof that is out of reach
# A proof is given up if, after such a share of the allowance, its gap still exceeds the target by so much.
CHECKPOINTS = ((0.075, 0.2), (0.2, 0.05), (USUAL_SHARE, 0.02), (1.0, 0.0))


@dataclass
class Effort:
    work: int = 0
    boxes: int = 0

    def count_boxes(self, boxes: int, sides: int, size: int) -> None:
        self.boxes += boxes
        self.work += BATCH_WORK + boxes * _box_work(sides, size)

    def count_least_squares(self, calls: int, rows: int, columns: int) -> None:
        self.work += calls * (CALL_WORK + rows * columns)


def is_within_reach(allowance: int, rows: int, terms: int, candidates: int) -> bool:
    """Tell whether the easiest proofs of this size fit the allowance, with the two halves searched apart."""
    most_boxes = USUAL_SHARE * allowance / _box_work(rows, 2 * terms)
    return bool((most_boxes / LEAST_BOXES) ** (1 / candidates) >= BOX_GROWTH)


def is_worth_more(allowance: float, work: int, excess_gap: float) -> bool:
    return not any(work >= share * allowance and excess_gap >= most for share, most in CHECKPOINTS)


def _box_work(sides: int, size: int) -> int:
    return size * (sides + QP_WORK * size)
