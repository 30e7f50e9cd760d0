"""Expressions are plain lists, which one evaluator turns into numbers, intervals or Pyomo expressions."""
