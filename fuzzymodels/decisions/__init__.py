"""This package puts a fitted model inside a model of the user's own."""
