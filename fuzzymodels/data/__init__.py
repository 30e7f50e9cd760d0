"""These modules turn the user's X, y and weights into a checked sample."""
