"""The questions that follow a fit: which model, how sure, and why."""
