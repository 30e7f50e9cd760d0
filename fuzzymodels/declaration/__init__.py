"""This package writes an estimator's Pyomo model, runs the user's hooks, and refuses what they may not change."""
