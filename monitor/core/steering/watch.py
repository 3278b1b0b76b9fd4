"""All that the pipeline asks about steering."""

from dataclasses import dataclass, field

from monitor.core.assessments import Assessment
from monitor.core.modelling import Explanation, ExplanationQueue, ModelSet, ModelShop
from monitor.core.records import AXES, Advice, AlarmKind, Axis, SteeringMeasure
from monitor.core.samples import Reading, Step
from monitor.core.settings import PipelineSettings
from monitor.core.steering.deviation import Deviation
from monitor.core.steering.gauge import Gauge, GaugeState
from monitor.core.steering.jacks import Jacks
from monitor.core.steering.reserve import Reserve
from monitor.core.steering.verdict import Verdict


@dataclass(slots=True)
class SteeringState:
    gauge: GaugeState = field(default_factory=GaugeState)
    verdicts: dict[Axis, Verdict] = field(default_factory=lambda: {a: Verdict() for a in AXES})
    reserve: Reserve = field(default_factory=Reserve)
    deviation: Deviation = field(default_factory=Deviation)


@dataclass(slots=True)
class SteeringHistory:
    pass


class SteeringWatch:
    def __init__(
        self,
        settings: PipelineSettings,
        models: ModelSet,
        shop: ModelShop,
        state: SteeringState | None = None,
        history: SteeringHistory | None = None,
    ) -> None:
        self.state = state or SteeringState()
        self.history = history or SteeringHistory()
        self._settings = settings.steering
        self._jacks = Jacks(settings)
        self._gauge = Gauge(settings, self._jacks, self.state.gauge)

    @property
    def measure(self) -> SteeringMeasure:
        return self.state.gauge.measure

    def use_models(self, models: ModelSet) -> None:
        pass

    def read(
        self, reading: Reading, queue: ExplanationQueue
    ) -> tuple[Explanation | None, Explanation | None]:
        return None, None

    def on_step(self, step: Step) -> list[Advice]:
        state = self.state
        state.reserve.advance(step, self._jacks, self._settings)
        state.deviation.advance(step, self._settings)
        measure = self._gauge.advance(step, state.reserve.bar)
        for axis, verdict in state.verdicts.items():
            verdict.advance(getattr(measure, axis), step.length_mm, self._settings)
        return []

    def on_ring_end(self, ring: int) -> list[Advice]:
        for verdict in self.state.verdicts.values():
            verdict.end_ring()
        return []

    def ring_score(self, axis: Axis) -> float | None:
        return self.state.verdicts[axis].ring_score()

    def assess(self) -> dict[AlarmKind, Assessment]:
        return {
            AlarmKind.STEERING_VERTICAL: self._assess_axis("vertical"),
            AlarmKind.STEERING_HORIZONTAL: self._assess_axis("horizontal"),
            AlarmKind.STEERING_RESERVE: self.state.reserve.assess(self._settings),
            AlarmKind.DEVIATION: self.state.deviation.assess(self._settings),
        }

    def model_versions(self) -> dict[str, str]:
        return {}

    def _assess_axis(self, axis: Axis) -> Assessment:
        reason = self.state.gauge.reasons.get(axis)
        measure = getattr(self.measure, axis)
        return self.state.verdicts[axis].assess(axis, measure, reason, self._settings)
