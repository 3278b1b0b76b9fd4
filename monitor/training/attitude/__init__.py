"""Trains the attitude models on a recorded drive, and reports on them."""
