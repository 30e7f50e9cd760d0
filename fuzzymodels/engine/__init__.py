"""This package goes from a declared model to the small programs that a solver sees, and back."""
