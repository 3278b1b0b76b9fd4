"""Model files, their scoring and their fitting."""
