import json
import re
import threading
import tomllib
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import polars as pl
import pytest
from paho.mqtt.publish import multiple

from simulators.drive import Drive
from simulators.gateways import encoder
from tests.ingest.sites import write
from tests.support.commands import run_command
from tests.support.servers import free_port

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"


@pytest.fixture
def check(capsys):
    def run(*arguments):
        return run_command("check", *arguments), "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def rows():
    return list(Drive(rings=3, period_s=30))


@contextmanager
def kepware_publishing(broker):
    """Without end, so that it does not matter when the listening starts."""
    done = threading.Event()

    def publish():
        encode = encoder("kepware", "left")
        for row in islice(Drive(), 1_000, None):
            multiple(encode(row | {"oil": row["time"]}), "127.0.0.1", broker.port)
            if done.wait(0.02):
                return

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def site(tmp_path, port, rest=""):
    return write(tmp_path / "site.toml", f"[mqtt]\nport = {port}\n[machines.left]\n{rest}")


def test_a_draft_maps_nothing_until_it_is_confirmed(check, rows, tmp_path):
    names = {"time": "Stamp", "thrust_kn": "Total thrust", "torque_knm": "Torque (MN·m)"}
    names |= {"speed_mm_min": "Advance rate", "rpm": "Cutterhead speed", "ring": 'Ring No "\x1b'}
    table = pl.DataFrame(rows).select(*names).with_columns(pl.col("thrust_kn", "torque_knm") / 1000)
    log = write(tmp_path / "log.csv", "Left tunnel\n" + table.rename(names).write_csv())
    _, draft = check("--draft", log)
    assert tomllib.loads(draft)["machines"]["tbm"]["channels"] == {}
    confirmed = re.sub(r'(?m)^# (\w+ = (\{ tag|"[^"]))', r"\1", draft)
    assert 'thrust_kn = { tag = "Total thrust", unit = "MN" }' in confirmed
    status, text = check(log, "--config", write(tmp_path / "site.toml", confirmed))
    assert status == 0
    assert re.search(r"cutters +yes", text)
    assert "\x1b" not in text


def test_a_misspelt_tag_is_an_objection(check, rows, tmp_path):
    pl.DataFrame(rows).rename({"rpm": "HeadSpeed"}).write_csv(tmp_path / "log.csv")
    config = write(tmp_path / "site.toml", '[machines.left]\nchannels.rpm = "HeadSpead"')
    status, text = check(tmp_path / "log.csv", "--config", config)
    assert status == 2
    assert "no reading of the tag 'HeadSpead' (did you mean 'HeadSpeed'?)" in text


def test_listening_with_real_servers(check, mosquitto, influx, tmp_path):
    rest = f'gateway.shape = "kepware"\nchannels.ring = "RingNo"\n[influx]\nurl = "{influx.url}"'
    with kepware_publishing(mosquitto):
        status, text = check("--config", site(tmp_path, mosquitto.port, rest), "--seconds", 3)
    assert status == 0, text
    assert re.search(r"ok +broker", text)
    assert re.search(r"ok +InfluxDB", text)
    assert re.search(r"thrust_kn +thrust_kn +[\d.]+ s +[\d,]+ to [\d,]+ kN +ok", text)
    assert "Unmapped tags: oil" in text
    assert re.search(r"doubt +ring: no reading .* only now and then", text)
    assert "this computer's: check timezone" in text


def test_the_wrong_shape_is_recognised(check, mosquitto, tmp_path):
    with kepware_publishing(mosquitto):
        status, text = check("--config", site(tmp_path, mosquitto.port), "--seconds", 3)
    assert status == 2
    assert 'look like gateway.shape = "kepware"' in text


def test_a_retained_message_does_not_pass_for_a_feed(check, rows, mosquitto, tmp_path):
    multiple([("tbm/left/telemetry", json.dumps(rows[0]), 1, True)], "127.0.0.1", mosquitto.port)
    status, text = check("--config", site(tmp_path, mosquitto.port), "--seconds", 1)
    assert status == 2
    assert "no samples" in text


def test_servers_that_are_down_matter_only_without_files(check, rows, tmp_path):
    config = site(tmp_path, free_port(), f'[influx]\nurl = "http://127.0.0.1:{free_port()}"')
    status, text = check("--config", config)
    assert status == 2
    assert "check objects to: InfluxDB, broker" in text
    pl.DataFrame(rows).write_csv(tmp_path / "log.csv")
    status, text = check(tmp_path / "log.csv", "--config", config)
    assert status == 0
    assert re.search(r"doubt +broker", text)


SWAP_A_AND_D = {"100030": "100033", "100033": "100030"}


@pytest.mark.parametrize(
    ("example", "logs", "mistakes", "objection"),
    [
        ("hard-rock", "hard-rock", {}, None),
        ("hard-rock", "hard-rock", {"刀盘速度": "刀盘转速"}, "rpm"),
        ("slurry-drive", "slurry-drive/5s/6[67]*", {}, None),
        ("slurry-drive", "slurry-drive/5s/660.csv", {"MN·m": "kN·m"}, "torque_knm"),
        ("slurry-drive", "slurry-drive/5s/6[67]*", SWAP_A_AND_D, "vertical steering"),
    ],
)
def test_real_drives(check, shared_data, tmp_path, example, logs, mistakes, objection):
    right = (EXAMPLES / f"{example}.toml").read_text("utf-8")
    edited = re.sub(r'(?<=")[^"\s]+(?=")', lambda word: mistakes.get(word[0], word[0]), right)
    status, text = check(*shared_data.glob(logs), "--config", write(tmp_path / "a.toml", edited))
    assert status == (2 if objection else 0)
    assert text.rstrip().endswith(f"objects to: {objection}" if objection else "No objection.")
