"""Training and judging models, from files or the store."""
