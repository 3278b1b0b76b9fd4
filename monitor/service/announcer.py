"""The retained MQTT topics: each alarm as it stands, and whether the monitor is alive."""

import asyncio
import json
from contextlib import suppress
from math import inf
from time import monotonic

import aiomqtt

from monitor.adapters.mqtt import Session
from monitor.config import Config
from monitor.core.records import AlarmKind
from monitor.core.status import MachineStatus
from monitor.messages import render, text
from monitor.service.link import client_id
from monitor.service.logs import iso_time
from monitor.service.overview import Overview
from monitor.service.station import Station, host_ms

SCHEMA = 1
HEARTBEAT_S = 10.0


class Announcer:
    def __init__(self, config: Config, overview: Overview) -> None:
        self._language = config.language
        self._overview = overview
        self._status_topic = f"tbm/{client_id(config)}/status"
        self._woken = asyncio.Event()

    @property
    def will(self) -> aiomqtt.Will:
        return aiomqtt.Will(self._status_topic, self._status("offline", None), qos=1, retain=True)

    def wake(self) -> None:
        self._woken.set()

    async def run(self, session: Session) -> None:
        """Everything is published anew, since the broker may have lost its retained messages."""
        try:
            async with asyncio.TaskGroup() as tasks:
                current = asyncio.Event()
                tasks.create_task(self._announce_alarms(session, current))
                await current.wait()  # "online" vouches for the alarm topics
                await self._announce_status(session)
        finally:
            # A clean disconnection cancels the will.
            with suppress(aiomqtt.MqttError):
                offline = self._status("offline", iso_time(host_ms()))
                await session.publish(self._status_topic, offline, qos=1, retain=True, timeout=2)

    async def _announce_alarms(self, session: Session, current: asyncio.Event) -> None:
        seen: dict[str, MachineStatus] = {}
        published: dict[tuple[str, AlarmKind], object] = {}
        while True:
            self._woken.clear()
            for name, station in self._overview.stations.items():
                if (status := station.status) is seen.get(name):
                    continue
                seen[name] = status
                outlines = {(name, kind): _outline(status, kind) for kind in AlarmKind}
                changed = [key[1] for key, now in outlines.items() if now != published.get(key)]
                if changed:
                    published |= outlines
                    await self._publish(session, station, status, changed)
            current.set()
            await self._woken.wait()

    async def _publish(
        self, session: Session, station: Station, status: MachineStatus, kinds: list[AlarmKind]
    ) -> None:
        async with asyncio.TaskGroup() as tasks:
            for kind in kinds:
                topic = f"tbm/{station.name}/alarms/{kind}"
                tasks.create_task(_retain(session, topic, self._alarm(station, status, kind)))

    async def _announce_status(self, session: Session) -> None:
        published, due_s = None, 0.0
        while True:
            health = self._overview.health()
            if (health.ok, health.lagging) != published or monotonic() >= due_s:
                published, due_s = (health.ok, health.lagging), monotonic() + HEARTBEAT_S
                online = self._status("online", iso_time(host_ms()))
                await _retain(session, self._status_topic, online)
            await asyncio.sleep(1)

    def _status(self, status: str, time: str | None) -> str:
        health = self._overview.health() if status == "online" else None
        return _json(
            status=status,
            ok=health.ok if health else False,
            problems=health.problems if health else [],
            lagging=health.lagging if health else True,
            time=time,
            machines=list(self._overview.stations),
        )

    def _alarm(self, station: Station, status: MachineStatus, kind: AlarmKind) -> str:
        alarm, assessment = status.alarms[kind], status.assessments[kind]
        events = (entry.event for entry in reversed(station.recorder.journal))
        last = next((event for event in events if event.alarm.kind is kind), None)
        return _json(
            machine=station.name,
            kind=kind,
            active=alarm.active,
            state=alarm.state,
            level=assessment.level,
            priority=alarm.priority,
            time=iso_time(last.time_ms if last else status.time_ms or host_ms()),
            ring=last.ring if last else status.ring,
            since=iso_time(alarm.raised_ms) if alarm.active and alarm.raised_ms else None,
            message=render(assessment.message, self._language),
            action=text(f"action.{kind}", self._language) if alarm.active else "",
            status_topic=self._status_topic,
        )


def _outline(status: MachineStatus, kind: AlarmKind) -> object:
    """What is worth a message. The numbers in the evidence move all the time."""
    alarm, assessment = status.alarms[kind], status.assessments[kind]
    phrases = [phrase.key for phrase in assessment.message]
    return alarm.active, alarm.state, alarm.raised_ms, assessment.level, phrases


def _json(**fields: object) -> str:
    return json.dumps({**fields, "schema": SCHEMA}, ensure_ascii=False)


async def _retain(session: Session, topic: str, payload: str) -> None:
    # The confirmation may lie unread behind a backlog; a dead connection ends the wait.
    await session.publish(topic, payload, qos=1, retain=True, timeout=inf)
