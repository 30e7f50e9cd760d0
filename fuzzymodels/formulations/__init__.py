"""The estimators' algebra: data in, Pyomo components out."""
