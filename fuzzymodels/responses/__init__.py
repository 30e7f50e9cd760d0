"""A response says what a model predicts: its variables, and the fitted fuzzy number for a row of inputs."""
