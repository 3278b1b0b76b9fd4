"""The pipeline over recorded files."""
