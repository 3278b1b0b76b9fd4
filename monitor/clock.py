"""The host's wall clock. It stamps events; timers use the monotonic one."""

from time import time


def host_ms() -> int:
    return round(time() * 1000)
