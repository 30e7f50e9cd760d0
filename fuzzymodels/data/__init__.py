"""The user's X, y and weights, as a checked sample."""
