"""These searches take many solves: signs, outliers, levels, parameters, ranges, conflicts, and T_W fits."""
