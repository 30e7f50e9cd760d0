"""Find which of an infeasible model's constraints conflict."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def irreducible(candidates: Sequence[Item], is_feasible: Callable[[list[Item]], bool]) -> list[Item]:
    """Return an infeasible subset of infeasible `candidates` that is feasible without any one of its members.

    Halving finds k members among n with about 2 k log(n / k) tests.
    """

    def needed(kept: list[Item], undecided: list[Item], changed: bool) -> list[Item]:
        if changed and not is_feasible(kept):
            return []
        if len(undecided) <= 1:
            return undecided
        first, second = undecided[: len(undecided) // 2], undecided[len(undecided) // 2 :]
        from_second = needed(kept + first, second, True)
        return needed(kept + from_second, first, bool(from_second)) + from_second

    return needed([], list(candidates), True)
