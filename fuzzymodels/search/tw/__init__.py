"""The search for the best T_W fit, and the solves that finish it."""
