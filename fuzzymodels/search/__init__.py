"""Searches over many solves: signs, outliers, levels, ranges, conflicts, and T_W fits."""
