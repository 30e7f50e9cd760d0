"""The incumbent is the best solution so far. It says which bound would prove it."""

from dataclasses import dataclass

from fuzzymodels.search.proof.statement import Solution

USED_SHARE = 0.95  # of the target gap; the rest is kept for rounding


@dataclass
class Incumbent:
    solution: Solution
    gap: float

    @property
    def loss(self) -> float:
        return self.solution.loss

    @property
    def tolerance(self) -> float:
        return USED_SHARE * self.gap * self.loss

    @property
    def cutoff(self) -> float:
        """Nothing needs searching whose bound is this high."""
        return self.loss - self.tolerance

    def offer(self, found: Solution) -> None:
        if found.loss < self.loss:
            self.solution = found
