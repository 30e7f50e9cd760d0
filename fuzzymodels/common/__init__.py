"""These small pieces serve every part of the package."""
