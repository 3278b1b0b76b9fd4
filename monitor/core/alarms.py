"""The alarms of one machine, in the states of ISA-18.2."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.core.assessments import Assessment, Level
from monitor.core.commands import Shelve, Tick
from monitor.core.phrases import Message
from monitor.core.records import Alarm, AlarmChange, AlarmEvent, AlarmKind, AlarmState, Priority

MAX_SHELF_S = 24 * 3600
MAX_REASON_CHARACTERS = 500
# An event stamped up to this much before the last of its kind is moved after it. The host's and
# the gateway's clocks differ a little, and a journal sorted by time must keep its order.
CLOCK_SLACK_MS = 600_000

DEFAULT_PRIORITIES = {
    AlarmKind.CUTTER: Priority.HIGH,
    AlarmKind.STEERING_VERTICAL: Priority.HIGH,
    AlarmKind.STEERING_HORIZONTAL: Priority.HIGH,
    AlarmKind.STEERING_RESERVE: Priority.MEDIUM,
    AlarmKind.DEVIATION: Priority.HIGH,
    AlarmKind.SENSOR: Priority.LOW,
    AlarmKind.DATA_LOSS: Priority.MEDIUM,
    AlarmKind.STORAGE: Priority.LOW,
}
FEED_DEPENDENT = tuple(k for k in AlarmKind if k not in (AlarmKind.DATA_LOSS, AlarmKind.STORAGE))

_ACTIVE_STATES = frozenset({AlarmState.UNACKNOWLEDGED, AlarmState.ACKNOWLEDGED})
# Shelving and suppression only hide these states, so nothing is forgotten under them.
_TRANSITIONS = {
    (AlarmState.NORMAL, AlarmChange.RAISED): AlarmState.UNACKNOWLEDGED,
    (AlarmState.UNACKNOWLEDGED, AlarmChange.ACKNOWLEDGED): AlarmState.ACKNOWLEDGED,
    (AlarmState.UNACKNOWLEDGED, AlarmChange.CLEARED): AlarmState.RETURNED_UNACKNOWLEDGED,
    (AlarmState.ACKNOWLEDGED, AlarmChange.CLEARED): AlarmState.NORMAL,
    (AlarmState.ACKNOWLEDGED, AlarmChange.UNSHELVED): AlarmState.UNACKNOWLEDGED,
    (AlarmState.RETURNED_UNACKNOWLEDGED, AlarmChange.RAISED): AlarmState.UNACKNOWLEDGED,
    (AlarmState.RETURNED_UNACKNOWLEDGED, AlarmChange.ACKNOWLEDGED): AlarmState.NORMAL,
    (AlarmState.RETURNED_UNACKNOWLEDGED, AlarmChange.UNSHELVED): AlarmState.NORMAL,
}


@dataclass(slots=True)
class Shelf:
    until_ms: int
    remaining_s: float  # counts down by the monotonic clock
    reason: str


@dataclass(slots=True)
class AlarmPoint:
    state: AlarmState = AlarmState.NORMAL
    message: Message = ()
    raised_ms: int | None = None
    raised_ring: int | None = None
    shelf: Shelf | None = None
    last_event_ms: int = 0

    @property
    def active(self) -> bool:
        return self.state in _ACTIVE_STATES


@dataclass(slots=True)
class PanelState:
    points: dict[AlarmKind, AlarmPoint] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Moment:
    time_ms: int
    ring: int | None


class AlarmPanel:
    def __init__(
        self, priorities: Mapping[AlarmKind, Priority], state: PanelState | None = None
    ) -> None:
        self.state = state or PanelState()
        self._points = self.state.points
        for kind in AlarmKind:
            self._points.setdefault(kind, AlarmPoint())
        self._priorities = DEFAULT_PRIORITIES | dict(priorities)
        self._ticked = False

    def is_active(self, kind: AlarmKind) -> bool:
        return self._points[kind].active

    def active_kinds(self) -> list[AlarmKind]:
        return [kind for kind, point in self._points.items() if point.active]

    def alarm(self, kind: AlarmKind) -> Alarm:
        point = self._points[kind]
        state, shelf = point.state, point.shelf
        if shelf:
            state = AlarmState.SHELVED
        elif point.active and kind in FEED_DEPENDENT and self.is_active(AlarmKind.DATA_LOSS):
            state = AlarmState.SUPPRESSED
        return Alarm(
            kind,
            self._priorities[kind],
            state,
            point.active,
            point.message,
            point.raised_ms,
            point.raised_ring,
            shelf.until_ms if shelf else None,
            shelf.reason if shelf else "",
        )

    def follow(self, kind: AlarmKind, assessment: Assessment, now: Moment) -> list[AlarmEvent]:
        point = self._points[kind]
        active, was_active = assessment.level is Level.ALARM, point.active
        if active or was_active:
            point.message = assessment.message
        if active == was_active:
            return []
        if active:
            point.raised_ms, point.raised_ring = now.time_ms, now.ring
        events = [self._change(kind, AlarmChange.RAISED if active else AlarmChange.CLEARED, now)]
        if kind is AlarmKind.DATA_LOSS:
            change = AlarmChange.SUPPRESSED if active else AlarmChange.UNSUPPRESSED
            hidden = [k for k in FEED_DEPENDENT if self.is_active(k) and not self._points[k].shelf]
            events += [self._change(dependent, change, now) for dependent in hidden]
        return events

    def acknowledge(self, kind: AlarmKind, now: Moment) -> list[AlarmEvent]:
        if (self._points[kind].state, AlarmChange.ACKNOWLEDGED) not in _TRANSITIONS:
            return []
        return [self._change(kind, AlarmChange.ACKNOWLEDGED, now)]

    def shelve(self, command: Shelve, now: Moment) -> list[AlarmEvent]:
        if not command.duration_s > 0:
            return []
        duration_s = min(command.duration_s, MAX_SHELF_S)
        until_ms = now.time_ms + round(duration_s * 1000)
        reason = command.reason[:MAX_REASON_CHARACTERS]
        self._points[command.kind].shelf = Shelf(until_ms, duration_s, reason)
        return [self._change(command.kind, AlarmChange.SHELVED, now)]

    def unshelve(self, kind: AlarmKind, now: Moment) -> list[AlarmEvent]:
        if self._points[kind].shelf is None:
            return []
        self._points[kind].shelf = None
        return [self._change(kind, AlarmChange.UNSHELVED, now)]

    def expire_shelves(self, tick: Tick, ring: int | None) -> list[AlarmEvent]:
        events = []
        for kind, point in self._points.items():
            if (shelf := point.shelf) is None:
                continue
            shelf.remaining_s -= tick.elapsed_s
            if not self._ticked:  # only the wall clock knows how long the monitor was down
                shelf.remaining_s = min(shelf.remaining_s, (shelf.until_ms - tick.time_ms) / 1000)
            if shelf.remaining_s <= 0:
                events += self.unshelve(kind, Moment(tick.time_ms, ring))
        self._ticked = True
        return events

    def _change(self, kind: AlarmKind, change: AlarmChange, now: Moment) -> AlarmEvent:
        point = self._points[kind]
        point.state = _TRANSITIONS.get((point.state, change), point.state)
        behind_ms = point.last_event_ms - now.time_ms
        # The samples time the others, and those of a recording may be years old.
        host_timed = kind not in FEED_DEPENDENT
        in_order = behind_ms < 0 or (behind_ms > CLOCK_SLACK_MS and not host_timed)
        point.last_event_ms = now.time_ms if in_order else point.last_event_ms + 1
        return AlarmEvent(point.last_event_ms, now.ring, change, self.alarm(kind))
