"""The alarms as they stand now, less those that may only be a backlog passing through."""

from dataclasses import dataclass

from monitor.core.records import Alarm, AlarmKind
from monitor.core.status import MachineStatus

SETTLE_S = 2.0
# A monitor that never catches up must still call for help.
LONGEST_HOLD_S = 30.0
# Sample time that gains this much on the host's between two looks is a backlog being scored.
CATCHING_UP_S = 10.0


@dataclass(slots=True)
class _Occurrence:
    raised_ms: int | None
    first_seen_s: float
    calm_since_s: float
    settled: bool = False


class Board:
    def __init__(self) -> None:
        self.alarms: dict[tuple[str, AlarmKind], Alarm] = {}
        self._occurrences: dict[tuple[str, AlarmKind], _Occurrence] = {}
        self._leads_s: dict[str, float] = {}  # of each machine's sample time over `now_s`

    def update(self, machine: str, status: MachineStatus, now_s: float, *, lagging: bool) -> None:
        in_backlog = self._is_catching_up(machine, status, now_s) or lagging
        for kind, alarm in status.alarms.items():
            key = (machine, kind)
            if not alarm.active or self._has_settled(key, alarm, now_s, in_backlog):
                self.alarms[key] = alarm
            else:
                self.alarms.pop(key, None)

    def _is_catching_up(self, machine: str, status: MachineStatus, now_s: float) -> bool:
        if status.time_ms is None:
            return False
        lead_s = status.time_ms / 1000 - now_s
        gained_s = lead_s - self._leads_s.get(machine, lead_s)
        self._leads_s[machine] = lead_s
        return gained_s > CATCHING_UP_S

    def _has_settled(
        self, key: tuple[str, AlarmKind], alarm: Alarm, now_s: float, in_backlog: bool
    ) -> bool:
        seen = self._occurrences.get(key)
        if seen is None or seen.raised_ms != alarm.raised_ms:
            seen = self._occurrences[key] = _Occurrence(alarm.raised_ms, now_s, now_s)
        if in_backlog:
            seen.calm_since_s = now_s
        if now_s - seen.calm_since_s >= SETTLE_S or now_s - seen.first_seen_s >= LONGEST_HOLD_S:
            seen.settled = True
        return seen.settled
