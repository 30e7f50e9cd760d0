"""This module holds the user's limits on one fit: its time, the gap at which it may stop, and whether it reports."""

import math
import time
from dataclasses import dataclass, field, replace

from fuzzymodels.common.errors import LimitError

OPTIMAL_GAP = 1e-3  # the largest proven gap that is called optimal after a search or branching
EXACT_GAP = 1e-6  # the same for an LP or a convex QP, and where a search stops unless the user says otherwise
AT_THE_LIMIT = "stopped at the time limit"


@dataclass(frozen=True)
class Limits:
    time_limit: float = math.inf
    gap: float | None = None
    log: bool = False
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def seconds_left(self) -> float:
        return max(self.time_limit - self.seconds, 0.0)

    @property
    def is_up(self) -> bool:
        return self.seconds_left == 0

    def without_time_limit(self) -> "Limits":
        """Return the limits for the few steps that turn the best point so far into a verified one."""
        return replace(self, time_limit=math.inf)

    def error(self) -> LimitError:
        return LimitError(f"The time limit of {self.time_limit:g} s passed before a feasible point was found.")

    def check(self) -> None:
        if self.is_up:
            raise self.error()

    def say(self, message: str) -> None:
        if self.log:
            print(f"fuzzymodels, {self.seconds:.2f} s: {message}", flush=True)


def relative_gap(objective: float, bound: float) -> float:
    """Return the gap as MILP solvers define it."""
    distance = abs(objective - bound)
    return distance and (distance / abs(objective) if objective else math.inf)
