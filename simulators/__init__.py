"""A simulated tunnel drive, and the ways to deliver it. Imports nothing of the monitor."""
