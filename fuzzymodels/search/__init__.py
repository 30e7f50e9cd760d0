"""Searches over many solves: signs, outliers, levels, parameters, ranges, conflicts, and T_W fits."""
