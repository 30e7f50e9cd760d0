"""A fitted model inside a model of the user's own."""
