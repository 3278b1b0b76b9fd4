"""How a machine's telemetry is named, scaled and delivered."""

from monitor.core.machine import Settings


class IntakeSettings(Settings):
    pass
