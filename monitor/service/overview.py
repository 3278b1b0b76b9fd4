"""The running daemon as the page, the notifier and monitoring see it: `LiveMonitor`."""

from collections.abc import Iterator
from functools import partial
from time import monotonic

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monitor.adapters.points import Fields, line
from monitor.core.assessments import Level
from monitor.core.commands import Command
from monitor.core.phrases import Phrase, say
from monitor.core.records import AlarmKind, AlarmState
from monitor.live import Health, JournalEntry, MachineView
from monitor.messages import Language, render
from monitor.service.delivery import Delivery
from monitor.service.keeper import DAEMON
from monitor.service.link import Link
from monitor.service.station import Station, host_ms
from monitor.service.worker import Worker

LAGGING_S = 5.0
MOST_PROBLEMS = 20
LEVEL_NUMBERS = {Level.NOT_ASSESSED: -1, Level.GOOD: 0, Level.ATTENTION: 1, Level.ALARM: 2}


class Overview:
    """It reads what the worker last left, so it answers also while the worker is stuck."""

    def __init__(
        self, language: Language, worker: Worker, link: Link, delivery: Delivery | None
    ) -> None:
        self.stations = worker.stations
        self._language = language
        self._worker = worker
        self._link = link
        self._delivery = delivery
        self._started_s = monotonic()
        worker.meters.registry.register(self)

    async def view(self, machine: str) -> MachineView:
        station = self.stations[machine]
        silent_s = None if station.heard_s is None else station.data_age_s()
        return MachineView(station.status, silent_s, station.recorder.trend)

    async def submit(self, machine: str, command: Command) -> None:
        await self._worker.call(partial(self.stations[machine].obey, command))

    async def journal(self, machine: str, limit: int) -> list[JournalEntry]:
        return list(self.stations[machine].recorder.journal[::-1][:limit])

    async def load_note(self, key: str) -> str | None:
        note = self._worker.keeper.state(DAEMON).get(f"note/{key}")
        return None if note is None else note.decode(errors="replace")

    async def save_note(self, key: str, text: str) -> None:
        put_state = self._worker.keeper.put_state
        await self._worker.call(partial(put_state, DAEMON, f"note/{key}", text.encode()))

    def health(self) -> Health:
        problems = self._shared_problems()
        for station in self.stations.values():
            problems += _machine_problems(station)
        shown = tuple(render(problem, self._language) for problem in problems[:MOST_PROBLEMS])
        return Health(not problems, shown, self._lag_s() > LAGGING_S)

    def metrics(self) -> bytes:
        return generate_latest(self._worker.meters.registry)

    def _lag_s(self) -> float:
        return self._worker.pace.lag_s(monotonic())

    def _shared_problems(self) -> list[Phrase]:
        problems = [*self._link.problems(), *self._worker.store_problems]
        if self._delivery:
            problems += self._delivery.problems()
        if (lag_s := self._lag_s()) > LAGGING_S:
            problems.insert(0, say("health.lagging", lag_s=lag_s))
        return problems

    def health_lines(self) -> list[str]:
        worker, time_ns = self._worker, host_ms() * 1_000_000
        shared_problems = self._shared_problems()
        shared: Fields = {
            "lag_s": self._lag_s(),
            "queued_messages": len(worker.inbox),
            "backlog_records": worker.keeper.backlog,
            "broker_connected": self._link.connected,
            "set_aside_total": worker.keeper.progress.set_aside_total,
            "lost_total": worker.keeper.progress.lost_total,
            "store_bytes": worker.retention.used_bytes,
            "store_cap_bytes": worker.retention.cap_bytes,
            "resident_bytes": worker.meters.resident_bytes(),
            "uptime_s": monotonic() - self._started_s,
        }
        return [
            line(f"health,machine={name}", {**shared, **self._fields(s, shared_problems)}, time_ns)
            for name, s in self.stations.items()
        ]

    def _fields(self, station: Station, shared_problems: list[Phrase]) -> Fields:
        status, ledger = station.status, station.recorder.ledger
        problems = (*shared_problems, *_machine_problems(station))
        refused = dict(ledger.refused)
        return {
            "ok": not problems,
            "problem_count": len(problems),
            "problems": render(problems, self._language),
            "data_age_s": station.data_age_s(),
            "clock_offset_s": station.clock_offset_s,
            "accepted_total": ledger.accepted,
            "refused_total": sum(refused.values()),
            "invalid_readings_total": sum(status.invalid_readings.values()),
            **{f"refused_{reason}": count for reason, count in refused.items()},
            **{f"level_{kind}": level for kind, level in self._levels(station).items()},
            "active_alarms": sum(alarm.active for alarm in status.alarms.values()),
            "ring": status.ring,
            "phase": status.phase,
        }

    def _levels(self, station: Station) -> dict[AlarmKind, int]:
        """While the worker lags, nothing is known to be good."""
        withdrawn = {Level.GOOD: -1} if self._lag_s() > LAGGING_S else {}
        numbers = LEVEL_NUMBERS | withdrawn
        return {kind: numbers[found.level] for kind, found in station.status.assessments.items()}

    def collect(self) -> Iterator[Metric]:
        """For Prometheus."""
        worker, progress = self._worker, self._worker.keeper.progress
        for name, meaning, value in (
            ("healthy", "1 if /healthz is OK.", self.health().ok),
            ("broker_connected", "1 while connected.", self._link.connected),
            ("lag_seconds", "How long the pipeline has been behind the broker.", self._lag_s()),
            ("queued_messages", "Received and not yet scored.", len(worker.inbox)),
            ("backlog_records", "Stored and not yet in InfluxDB.", worker.keeper.backlog),
            ("store_bytes", "Used in the store.", worker.retention.used_bytes),
            ("store_cap_bytes", "The cap in force.", worker.retention.cap_bytes),
        ):
            yield GaugeMetricFamily(f"tbm_{name}", meaning, value)
        yield CounterMetricFamily(
            "tbm_set_aside_lines", "Refused by InfluxDB for good.", progress.set_aside_total
        )
        yield CounterMetricFamily("tbm_lost_records", "Given up unsent.", progress.lost_total)
        yield from self._machine_metrics()

    def _machine_metrics(self) -> list[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"tbm_{name}", meaning, labels=["machine", *labels])

        def counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"tbm_{name}", meaning, labels=["machine", *labels])

        accepted = counter("samples_accepted", "Samples scored and stored.")
        refused = counter("refused", "Messages and samples that were not scored.", "reason")
        invalid = counter("invalid_readings", "Readings left out of their samples.", "reason")
        age = gauge("data_age_seconds", "Since the last accepted sample, or since start-up.")
        offset = gauge("clock_offset_seconds", "The host's clock less the last sample's time.")
        levels = gauge("level", "0 good, 1 attention, 2 alarm, -1 not assessed.", "kind")
        for name, station in self.stations.items():
            accepted.add_metric([name], station.recorder.ledger.accepted)
            age.add_metric([name], station.data_age_s())
            if station.clock_offset_s is not None:
                offset.add_metric([name], station.clock_offset_s)
            for family, counts in (
                (refused, dict(station.recorder.ledger.refused)),
                (invalid, station.status.invalid_readings),
            ):
                for reason, count in counts.items():
                    family.add_metric([name, reason], count)
            for kind, level in self._levels(station).items():
                levels.add_metric([name, kind], level)
        return [accepted, refused, invalid, age, offset, levels]


def _machine_problems(station: Station) -> list[Phrase]:
    """A machine that is known to be off has its `data_loss` shelved."""
    alarm = station.status.alarms[AlarmKind.DATA_LOSS]
    if alarm.active and alarm.state is not AlarmState.SHELVED:
        silent = say("health.silent", machine=station.name, silent_s=station.data_age_s())
        return [silent, *station.problems]
    return station.problems
