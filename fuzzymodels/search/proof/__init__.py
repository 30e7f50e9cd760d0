"""A branch and bound on the coefficients proves a T_W fit optimal. docs/proof.md has the method."""

from fuzzymodels.search.proof.effort import AUTOMATIC_ALLOWANCE
from fuzzymodels.search.proof.prover import Proof, prove
from fuzzymodels.search.proof.statement import Solution, Statement

__all__ = ["AUTOMATIC_ALLOWANCE", "Proof", "Solution", "Statement", "prove"]
