"""This package has fuzzy scalars and arrays, their arithmetic and their distances."""

from fuzzymodels.numbers import accessor  # noqa: F401  (wherever there are fuzzy numbers, pandas has `.fuzzy`)
