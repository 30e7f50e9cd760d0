"""Fuzzy numbers: scalars, arrays, arithmetic and distances."""
