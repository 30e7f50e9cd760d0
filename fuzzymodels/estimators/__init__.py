"""Estimators: check the input, build, solve, and read the coefficients."""
