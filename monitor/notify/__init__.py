"""Notifications: who is told of an alarm, when, and in what words."""
