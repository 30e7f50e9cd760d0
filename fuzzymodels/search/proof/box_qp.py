"""This module solves many small convex QPs at once, roughly. No bound relies on their accuracy.

    minimise  d' H d + 2 g . d    subject to  lower <= x + d <= upper,  rows (x + d) <= ends

Each constraint that is guessed to be active gets a stiff quadratic penalty, and the next guess is the constraints
that the solution violates. An infeasible QP so ends with huge multipliers, which give its box a huge bound.
The few QPs on which the guesses cycle are solved one by one, through their duals.
"""

from dataclasses import dataclass

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.matrices.least_distance import nonnegative_fit
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.elimination import solved

STIFFNESS = 1e8  # of the penalties, where H has a diagonal near 1
RIDGE = 1e-6  # keeps in place what the QP does not depend on
TOUCHING = 1e-9  # the slack below which a constraint starts as active
BOLD_GUESSES = 3  # these may release many constraints at once, which is fast but can cycle
GUESSES = 10


@dataclass(frozen=True)
class Steps:
    """Each QP has its step d, the multipliers of the `rows`, and which of all the constraints are active."""

    d: Floats
    multipliers: Floats
    active: Bools


class BoxQP:
    def __init__(self, rows: Floats, ends: Floats) -> None:
        self.size, self.ends = rows.shape[1], ends
        self.normals = np.concatenate([rows, np.eye(self.size), -np.eye(self.size)])
        self.penalties = STIFFNESS * np.einsum("mj,mk->mjk", self.normals, self.normals).reshape(len(self.normals), -1)

    def solve(self, hessian: Floats, g: Floats, x: Floats, boxes: Boxes, guess: Bools | None) -> Steps:
        count = len(self.ends)
        lower, upper = boxes.lower, boxes.upper
        slack = np.concatenate([self.ends - x @ self.normals[:count].T, upper - x, x - lower], axis=1)
        active = slack < TOUCHING if guess is None else guess.copy()
        hessian = hessian + RIDGE * np.eye(self.size)
        d, unsolved = np.empty_like(x), np.arange(len(x))
        for attempt in range(GUESSES):
            held, room = active[unsolved], slack[unsolved]
            matrix = hessian[unsolved] + (held @ self.penalties).reshape(-1, self.size, self.size)
            pull = STIFFNESS * (held * room) @ self.normals - g[unsolved]
            d[unsolved] = step = solved(matrix, pull[..., None])[..., 0]
            excess = step @ self.normals.T - room
            wanted = excess > 0 if attempt < BOLD_GUESSES else _one_change(held, excess)
            active[unsolved] = wanted
            unsolved = unsolved[(wanted != held).any(axis=1)]
            if len(unsolved) == 0:
                break
        multipliers = STIFFNESS * np.maximum(d @ self.normals[:count].T - slack[:, :count], 0.0)
        for i in unsolved:
            d[i], every_multiplier = self._by_dual(hessian[i], g[i], slack[i])
            multipliers[i], active[i] = every_multiplier[:count], every_multiplier > 0
        return Steps(np.clip(d, lower - x, upper - x), multipliers, active)

    def _by_dual(self, hessian: Floats, g: Floats, slack: Floats) -> tuple[Floats, Floats]:
        """Return one QP's step and multipliers m. With H = L L' and the constraints N d <= slack, m >= 0 minimises

        |L^-1 (g + N' m)|^2 + |m + STIFFNESS slack|^2 / STIFFNESS
        """
        values, vectors = np.linalg.eigh(hessian)
        inverse_root = vectors.T / np.sqrt(np.maximum(values, RIDGE))[:, None]
        root = np.sqrt(STIFFNESS)
        columns = np.concatenate([inverse_root @ self.normals.T, np.eye(len(slack)) / root])
        m = nonnegative_fit(columns, -np.concatenate([inverse_root @ g, root * slack]))
        if m is None:
            return np.zeros(self.size), np.zeros(len(slack))
        return -inverse_root.T @ (inverse_root @ (g + m @ self.normals)), m


def _one_change(held: Bools, excess: Floats) -> Bools:
    """Release the constraints that pull the wrong way, or else hold the one that is violated most."""
    wanted = held & (excess > 0)
    each, worst = np.arange(len(held)), np.where(held, -np.inf, excess).argmax(axis=1)
    wanted[each, worst] |= (excess[each, worst] > 0) & (wanted == held).all(axis=1)
    return wanted
