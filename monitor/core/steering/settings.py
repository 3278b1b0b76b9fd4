"""The `steering` table of a machine."""

from monitor.core.machine import Settings


class SteeringSettings(Settings):
    pass
