"""The `cutter` table of a machine."""

from monitor.core.machine import Settings


class CutterSettings(Settings):
    pass
