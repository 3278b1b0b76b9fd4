"""What is owed to a route, as one message."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from monitor.config.people import Occasion
from monitor.core.records import AlarmKind, Priority
from monitor.messages import Language, render, text
from monitor.notify.ledger import Notice

# Chat services cut a message off at about 2 kB.
TOLD_IN_FULL = 3
MACHINES_NAMED = 8


@dataclass(frozen=True, slots=True)
class Notification:
    title: str
    body: str
    tone: Literal["failure", "warning", "success"]


def compose(notices: Sequence[Notice], language: Language, timezone: ZoneInfo) -> Notification:
    """Several notices make one digest: the most urgent in full, the rest by name."""
    ranked = sorted(notices, key=_urgency)
    first = ranked[0]
    title = _headline(first, language)
    parts = [_details(first, language, timezone)]
    if len(ranked) > 1:
        title = text("notify.digest", language, headline=title, count=len(ranked) - 1)
        parts += [
            f"{_headline(notice, language)}\n{_details(notice, language, timezone)}"
            for notice in ranked[1:TOLD_IN_FULL]
        ]
    if rest := ranked[TOLD_IN_FULL:]:
        parts.append(_roll_call(rest, language))
    body = "\n\n".join(parts)
    if first.occasion is Occasion.CLEARED:
        return Notification(title, body, "success")
    return Notification(
        title, body, "failure" if first.alarm.priority is Priority.HIGH else "warning"
    )


def _urgency(notice: Notice) -> tuple[bool, int, int]:
    return (
        notice.occasion is Occasion.CLEARED,
        list(Priority).index(notice.alarm.priority),
        list(Occasion).index(notice.occasion),
    )


def _headline(notice: Notice, language: Language) -> str:
    return text(
        f"notify.headline.{notice.occasion}",
        language,
        machine=notice.machine,
        kind=notice.alarm.kind,
        priority=notice.alarm.priority,
    )


def _details(notice: Notice, language: Language, timezone: ZoneInfo) -> str:
    alarm = notice.alarm
    if notice.occasion is Occasion.CLEARED:
        return text("notify.cleared", language)
    lines = [render(alarm.message, language)]
    if alarm.raised_ms is not None:
        time = _spell_time(alarm.raised_ms, timezone)
        key = "notify.since" if alarm.raised_ring is None else "notify.since_ring"
        lines.append(text(key, language, time=time, ring=alarm.raised_ring))
    lines.append(text("notify.action", language, kind=alarm.kind))
    return "\n".join(line for line in lines if line)


def _spell_time(time_ms: int, timezone: ZoneInfo) -> str:
    """With the offset: the reader may be elsewhere, and CST names three zones."""
    moment = datetime.fromtimestamp(time_ms // 1000, timezone).isoformat(" ")
    return f"{moment[:19]} UTC{moment[19:]}"


def _roll_call(notices: Sequence[Notice], language: Language) -> str:
    groups: defaultdict[tuple[Occasion, AlarmKind], list[str]] = defaultdict(list)
    for notice in notices:
        groups[notice.occasion, notice.alarm.kind].append(notice.machine)
    lines = []
    for (occasion, kind), names in groups.items():
        machines = text("punctuation.list_gap", language).join(names[:MACHINES_NAMED])
        if (unnamed := len(names) - MACHINES_NAMED) > 0:
            machines = text("notify.and_more", language, machines=machines, count=unnamed)
        lines.append(text(f"notify.group.{occasion}", language, kind=kind, machines=machines))
    return "\n".join(lines)
