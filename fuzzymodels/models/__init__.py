"""Each file here states one method."""
