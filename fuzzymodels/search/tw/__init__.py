"""These modules search for the best T_W fit, and finish it with a solver."""
