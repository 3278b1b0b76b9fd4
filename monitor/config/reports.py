"""Shifts, for the reports."""

from monitor.core.machine import Settings


class ReportSettings(Settings):
    pass
