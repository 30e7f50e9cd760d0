"""Reading and writing tables, saved models and solver files."""
