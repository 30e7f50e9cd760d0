"""Problems that bound each observation's h-cut. `fit`, `y` and `coef` are fuzzy numbers of expressions."""

from fuzzymodels.formulations.algebra import Linear, Problem, Relation, squares, total
from fuzzymodels.numbers.trapezoid import Trapezoid

Fuzzy = Trapezoid[Linear]


def fuzziness(fit: Fuzzy) -> Linear:
    """sum_i (L_i + R_i) / 2"""
    return total(fit.spread)


def inclusion(fit: Fuzzy, y: Fuzzy, h: float) -> dict[str, Relation]:
    """[c_i - (1-h) L_i, c_i + (1-h) R_i] contains the h-cut of y_i."""
    (fit_low, fit_high), (y_low, y_high) = fit.cut(h), y.cut(h)
    return {"lower": fit_low <= y_low, "upper": fit_high >= y_high}


def tanaka_min(fit: Fuzzy, y: Fuzzy, h: float) -> Problem:
    """Tanaka, Uejima and Asai (1982): the least fuzziness that covers every observation."""
    return Problem(minimize=fuzziness(fit), subject_to=inclusion(fit, y, h))


def tanaka_max(fit: Fuzzy, y: Fuzzy, h: float) -> Problem:
    """Tanaka, Hayashi and Watada (1989): the most fuzziness that every observation covers."""
    (fit_low, fit_high), (y_low, y_high) = fit.cut(h), y.cut(h)
    return Problem(maximize=fuzziness(fit), subject_to={"lower": fit_low >= y_low, "upper": fit_high <= y_high})


def tanaka_conjunction(fit: Fuzzy, y: Fuzzy, h: float) -> Problem:
    """Tanaka, Hayashi and Watada (1989): the least fuzziness that touches every observation."""
    (fit_low, fit_high), (y_low, y_high) = fit.cut(h), y.cut(h)
    return Problem(minimize=fuzziness(fit), subject_to={"lower": fit_low <= y_high, "upper": fit_high >= y_low})


TANAKA_PROBLEMS = {"min": tanaka_min, "max": tanaka_max, "conjunction": tanaka_conjunction}


def lee_tanaka(fit: Fuzzy, y: Fuzzy, coef: Fuzzy, h: float, k1: float, k2: float, eps: float) -> Problem:
    """Lee and Tanaka (1999): under Tanaka's inclusion, minimise

    k1 sum_i (y_i - c_i)^2 + k2 (1-h) sum_i (L_i + R_i) + eps (l.l + r.r)
    """
    return Problem(
        minimize=k1 * squares(y.center - fit.center)
        + k2 * (1 - h) * total(fit.left + fit.right)
        + eps * (squares(coef.left) + squares(coef.right)),
        subject_to=inclusion(fit, y, h),
    )
