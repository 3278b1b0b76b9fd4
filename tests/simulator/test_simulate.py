import csv
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from threading import Event

import paho.mqtt.client as paho
import pytest

from monitor.cli import main
from simulators.drive import DEFAULT_START_MS, Drive
from simulators.files import write_drive
from tests.support.servers import Mosquitto, free_port, program
from tests.support.waiting import wait_until


def simulate(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["simulate", *map(str, arguments)])
    return ended.value.code


def publish(broker, *arguments):
    return simulate("--mqtt", f"127.0.0.1:{broker.port}", "--rings", 1, "--period", 20, *arguments)


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@contextmanager
def listening(broker):
    messages, subscribed = [], Event()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "listener", clean_session=False)
    client.on_message = lambda _client, _data, message: messages.append(message)
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect("127.0.0.1", broker.port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        assert subscribed.wait(60)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


def test_files_hold_the_drive_its_truth_and_its_inspections(tmp_path):
    options = ["--scenario", "cutter-damage", "--seed", 4, "--rings", 8, "--period", 60]
    assert simulate("--out", tmp_path, *options, "--groups", 6) == 0
    drive = Drive("cutter-damage", 4, 8, 60, groups=6)
    written = [
        {name: float(cell) for name, cell in row.items() if cell and name != "time"}
        | {"time": datetime.fromisoformat(row["time"]).timestamp() * 1_000}
        for row in read(tmp_path / "telemetry.csv")
    ]
    assert written == list(drive)
    assert [
        (int(row["bad_cutters"]), float(row["steering_gain"]))
        for row in read(tmp_path / "truth.csv")
    ] == [(ring.bad_cutters, ring.steering_gain) for ring in drive.truth]
    found = str(drive.inspections[0].abnormal_cutters)
    assert read(tmp_path / "inspections.csv") == [{"ring": "8", "abnormal_cutters": found}]


def test_the_start_keeps_its_zone(tmp_path):
    simulate("--out", tmp_path, "--rings", 1, "--period", 60, "--start", "2027-03-01T08:00+08:00")
    assert read(tmp_path / "telemetry.csv")[0]["time"] == "2027-03-01T00:00:00.000Z"


def test_an_interrupted_run_leaves_the_earlier_files_whole(tmp_path):
    simulate("--out", tmp_path, "--rings", 1, "--period", 60)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    other = Drive(seed=9)

    def interrupted():
        yield next(iter(other))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_drive(other, interrupted(), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "--out"),
        ("--out OUT --mqtt 127.0.0.1:PORT", "--mqtt"),
        ("--out OUT --scenario flood", "cutter-damage"),
        ("--out OUT --groups 5", "4, 6"),
        ("--out OUT --period 0", "--period"),
        ("--out OUT --period nan", "--period"),
        ("--out OUT --rings 0", "--rings"),
        ("--out OUT --start yesterday", "--start"),
        ("--out OUT --start 1970-01-01", "--start"),
        ("--out OUT --shape kepware", "--shape"),
        ("--mqtt 127.0.0.1:PORT --shape morse", "kepware"),
        ("--mqtt 127.0.0.1:PORT --speed -1", "--speed"),
        ("--mqtt 127.0.0.1:PORT --machine a/#", "--machine"),
        ("--mqtt 127.0.0.1:port", "--mqtt"),
    ],
)
def test_a_bad_option_is_named(arguments, named, tmp_path, capsys):
    filled = arguments.replace("OUT", str(tmp_path)).replace("PORT", str(free_port()))
    assert simulate(*filled.split()) == 2
    assert named in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_every_row_is_published_in_order_and_none_in_the_future(mosquitto):
    rows = list(Drive(rings=1, period_s=20))
    with listening(mosquitto) as messages:
        assert publish(mosquitto, "--machine", "left", "--speed", 0) == 0
        wait_until(lambda: len(messages) == len(rows), "all rows")
    assert {(message.topic, message.qos) for message in messages} == {("tbm/left/telemetry", 1)}
    published = [json.loads(message.payload) for message in messages]
    assert [row["thrust_kn"] for row in published] == [row["thrust_kn"] for row in rows]
    assert time.time() - 600 < published[-1]["time"] / 1_000 <= time.time()


def test_the_shape_is_the_gateways(mosquitto):
    with listening(mosquitto) as messages:
        publish(mosquitto, "--speed", 0, "--shape", "kepware", "--start", "2026-01-01T06:00")
        first = json.loads(wait_until(lambda: messages, "a message")[0].payload)
    assert first["timestamp"] == DEFAULT_START_MS
    assert set(first["values"][0]) == {"id", "v", "q", "t"}


def test_a_paced_drive_takes_its_time_and_rides_out_a_broker_restart(mosquitto):
    drive = Drive(rings=1, period_s=20)
    with listening(mosquitto) as messages, ThreadPoolExecutor() as pool:
        started = time.monotonic()
        publishing = pool.submit(publish, mosquitto, "--speed", drive.duration_s() / 2)
        wait_until(lambda: len(messages) > 20, "the first rows")
        mosquitto.stop()
        mosquitto.start()
        assert publishing.result() == 0
        assert time.monotonic() - started > 1.9
        count = len(list(drive))
        wait_until(lambda: len({message.payload for message in messages}) == count, "all rows")


def test_an_absent_broker_is_named():
    port = free_port()
    assert f"127.0.0.1:{port}" in simulate("--mqtt", f"127.0.0.1:{port}")


def test_the_login_comes_from_the_environment(tmp_path, monkeypatch):
    passwords = tmp_path / "passwords"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "plc", "s3cret"], check=True
    )
    extra = f"allow_anonymous false\npassword_file {passwords}\n"
    with Mosquitto(tmp_path / "broker", extra=extra) as broker:
        assert "refused the login" in publish(broker, "--speed", 0)
        monkeypatch.setenv("TBM_MQTT_USERNAME", "plc")
        monkeypatch.setenv("TBM_MQTT_PASSWORD", "s3cret")
        assert publish(broker, "--speed", 0) == 0
