"""The methods, one to a file."""
