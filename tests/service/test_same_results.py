"""Through real Mosquitto into real InfluxDB: the results of `replay`, with or without crashes."""

import csv
import json
from datetime import datetime

import pytest

from simulators.drive import Drive
from tests.benchmarks.chaos import Run, messages_of, plan
from tests.service.harness import Daemon, publish
from tests.support.commands import read_csv, run_command

EXAMPLE = "config/examples/slurry-drive.toml"


def epoch_ms(row):
    return round(datetime.fromisoformat(row["time"]).timestamp() * 1000)


def numbers(row, columns):
    """`columns` maps a field of InfluxDB to a column of samples.csv, or a prefix to a prefix."""
    return {
        field + name.removeprefix(column): float(cell)
        for field, column in columns.items()
        for name, cell in row.items()
        if cell and (name == column or (column.endswith("_") and name.startswith(column)))
    }


def assert_scores_match(replayed, points, columns):
    expected = {epoch_ms(row): found for row in replayed if (found := numbers(row, columns))}
    same = {field: field for field in columns}
    arrived = {
        point["time"]: found
        for point in points
        if (found := numbers({k: str(v) for k, v in point.items() if v is not None}, same))
    }
    assert len(expected) > 1000
    assert arrived.keys() == expected.keys()
    for time_ms, values in expected.items():
        assert arrived[time_ms].keys() == values.keys()
        assert all(abs(arrived[time_ms][name] - values[name]) < 1e-9 for name in values), time_ms


def assert_same_as_replay(out, points):
    samples = read_csv(out / "samples.csv")
    placed = [(epoch_ms(row), int(row["ring"]), row["phase"]) for row in samples]
    assert [(p["time"], p["ring"], p["phase"]) for p in points["telemetry"]] == placed
    cutter = {"probability": "cutter_probability", "shap_": "cutter_shap_"}
    assert_scores_match(samples, points["cutter"], cutter)
    for axis in ("vertical", "horizontal"):
        columns = {name: f"{name}_{axis}" for name in ("scpi", "score", "predicted_score")}
        columns |= {"slope_variance": "slope_variance", "shap_": f"attitude_shap_{axis}_"}
        assert_scores_match(samples, [p for p in points["attitude"] if p["axis"] == axis], columns)

    rings = read_csv(out / "rings.csv")[:-1]  # live, the last ring is still open
    for row, point in zip(rings, points["ring"], strict=True):
        for name in ("ring", "cutter_probability", "score_vertical", "score_horizontal"):
            assert point.get(name) == (pytest.approx(float(row[name])) if row[name] else None)
    alarms = [
        (epoch_ms(r), r["kind"], r["event"], r["message"]) for r in read_csv(out / "alarms.csv")
    ]
    assert alarms
    assert sorted(
        (p["time"], p["kind"], p["event"], p["message"]) for p in points["alarm"]
    ) == sorted(alarms)


def test_a_simulated_drive_gives_the_results_of_replay_also_through_crashes(tmp_path):
    messages = messages_of(Drive("demo", rings=16, period_s=30))
    calm = Run(tmp_path / "calm", messages).through()

    recording = tmp_path / "drive.jsonl"
    recording.write_text("\n".join(json.dumps(m) for m in messages if isinstance(m, dict)))
    assert run_command("replay", recording, "--out", tmp_path / "out") == 0
    assert_same_as_replay(tmp_path / "out", calm.points)
    assert any(point.get("predicted_score") for point in calm.points["attitude"])

    faults = plan(seed=1, message_count=len(messages), kills=4, restarts=1)
    assert calm.differences(Run(tmp_path / "chaos", messages).through(faults)) == []


def test_the_real_1_hz_rings_give_the_results_of_replay(
    shared_data, mosquitto, influx, tmp_path, pytestconfig
):
    example = pytestconfig.rootpath / EXAMPLE
    files = sorted((shared_data / "slurry-drive" / "1s").glob("*.csv"))
    assert run_command("replay", *files, "--config", example, "--out", tmp_path / "out") == 0
    rows = [row for path in files for row in csv.DictReader(path.read_text().splitlines())]

    with Daemon(tmp_path / "daemon", mosquitto.port, influx.url, machines=()) as daemon:
        patient = "[machines.slurry.alarms]\ndata_loss_after_s = 3600"
        daemon.config.write_text(f"{example.read_text()}\n{patient}\n{daemon.config.read_text()}")
        daemon.start()
        publish(mosquitto.port, rows, "slurry")
        daemon.wait_delivered(len(read_csv(tmp_path / "out" / "samples.csv")), 600)
    measurements = ("telemetry", "cutter", "attitude", "ring", "alarm")
    points = {name: influx.query(f"SELECT * FROM {name}") for name in measurements}
    assert_same_as_replay(tmp_path / "out", points)
