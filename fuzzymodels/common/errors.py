"""These are the exceptions that fuzzymodels raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class FuzzyModelsError(Exception):
    """This is the base of every error that is raised on purpose."""


class InputError(FuzzyModelsError, ValueError):
    """The data, a parameter, a hook or a file is not usable."""


class SolverUnavailableError(FuzzyModelsError):
    """No installed solver can take the model."""


class SolveError(FuzzyModelsError):
    """A solver stopped without a verified optimum."""


class InfeasibleError(SolveError):
    """No coefficients satisfy all the constraints."""


class UnboundedError(SolveError):
    """The objective improves without limit."""


class LimitError(SolveError):
    """A limit on time or work ended the solve before it had a feasible point."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Return the error for a name that is not one of `known`, with the nearest one suggested."""
    names = [str(item) for item in known]
    by_lower_case = {item.lower(): item for item in names}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")
