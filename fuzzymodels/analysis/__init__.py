"""This package answers the questions that follow a fit: which model, how sure, and why."""
