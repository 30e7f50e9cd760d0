"""An estimator's Pyomo model: its components, the user's hooks, and what they may not change."""
