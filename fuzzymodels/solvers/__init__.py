"""Classify, scale and solve Pyomo models with the solvers that solvers.yaml names."""
