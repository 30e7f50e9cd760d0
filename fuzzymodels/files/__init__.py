"""This package reads and writes tables, saved models and solver files."""
