"""Fuzzy numbers: scalars, arrays, arithmetic and distances."""

from fuzzymodels.numbers import accessor  # noqa: F401  (wherever there are fuzzy numbers, pandas has `.fuzzy`)
