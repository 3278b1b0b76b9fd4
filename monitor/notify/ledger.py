"""What one route has been told, and so what it is still owed. No I/O and no clock.

There is no queue of messages: what is owed follows from the alarms that stand now. A route that
was down for a day therefore gets today's alarms once, and nothing about those that are over.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from monitor.config.people import NotifySettings, Occasion, RouteSettings
from monitor.core.records import Alarm, AlarmKind, AlarmState

_SOUNDING = {AlarmState.UNACKNOWLEDGED, AlarmState.ACKNOWLEDGED}
_OVER = {AlarmState.NORMAL, AlarmState.RETURNED_UNACKNOWLEDGED}
_ANSWERED = {AlarmState.NORMAL, AlarmState.ACKNOWLEDGED, AlarmState.SHELVED}


@dataclass(frozen=True, slots=True)
class Notice:
    occasion: Occasion
    machine: str
    alarm: Alarm


class Told(BaseModel):
    """Timers are spans, not instants, so they outlast a restart and ignore the host's clock."""

    raised_ms: int | None = None  # names the occurrence
    quiet_s: float = 0.0  # until the alarm may be told again
    unanswered_s: float = 0.0  # adds up over returns, so a chattering alarm escalates too
    escalated: bool = False
    cleared: bool = False


class Memory(BaseModel):
    version: Literal[1] = 1
    told: dict[str, Told] = {}  # by "machine/kind"


class Ledger:
    def __init__(self, settings: NotifySettings, route: RouteSettings, memory: Memory) -> None:
        self._settings = settings
        self._route = route
        self.memory = memory

    def advance(
        self, alarms: Mapping[tuple[str, AlarmKind], Alarm], elapsed_s: float
    ) -> list[Notice]:
        """Lets time pass, and returns what is owed. It stays owed until it is recorded."""
        owed = []
        for (machine, kind), alarm in alarms.items():
            if not self._concerns(machine, alarm):
                continue
            if told := self.memory.told.get(f"{machine}/{kind}"):
                self._run_timers(told, alarm, elapsed_s)
            if occasion := self._occasion(told, alarm):
                owed.append(Notice(occasion, machine, alarm))
        # A route for escalations alone still has to start its timer when the alarm comes.
        self.record(notice for notice in owed if notice.occasion not in self._route.events)
        return [notice for notice in owed if notice.occasion in self._route.events]

    def record(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            told = self.memory.told.setdefault(f"{notice.machine}/{notice.alarm.kind}", Told())
            match notice.occasion:
                case Occasion.ALARM:
                    told.raised_ms = notice.alarm.raised_ms
                    told.quiet_s = self._settings.repeat_after_s
                    told.escalated = told.cleared = False
                case Occasion.ESCALATION:
                    told.escalated, told.unanswered_s = True, 0.0
                case Occasion.CLEARED:
                    told.cleared = True

    def _concerns(self, machine: str, alarm: Alarm) -> bool:
        route = self._route
        return alarm.priority in route.priorities and (
            route.machines is None or machine in route.machines
        )

    @staticmethod
    def _run_timers(told: Told, alarm: Alarm, elapsed_s: float) -> None:
        told.quiet_s = max(0.0, told.quiet_s - elapsed_s)
        if alarm.state in _ANSWERED:
            told.unanswered_s = 0.0
        elif alarm.state is AlarmState.UNACKNOWLEDGED and not told.escalated:
            told.unanswered_s += elapsed_s
        if alarm.state is AlarmState.SHELVED:
            told.raised_ms = None  # if it outlasts the shelf, that is news

    def _occasion(self, told: Told | None, alarm: Alarm) -> Occasion | None:
        if told is None:
            return Occasion.ALARM if alarm.state in _SOUNDING else None
        if alarm.state in _OVER:
            return None if told.cleared else Occasion.CLEARED
        if alarm.state not in _SOUNDING:
            return None
        if told.raised_ms != alarm.raised_ms and told.quiet_s == 0:
            return Occasion.ALARM
        return Occasion.ESCALATION if told.unanswered_s >= self._settings.escalate_after_s else None
