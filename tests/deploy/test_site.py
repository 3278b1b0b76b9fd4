import json
import re
import shutil
import socket
import ssl
import stat
from itertools import islice

import pytest

from simulators.drive import Drive
from tests.deploy.site import Site
from tests.service.harness import Daemon
from tests.support.commands import run_command

TELEMETRY, ALARM, STATUS = "tbm/left/telemetry", "tbm/left/alarms/cutter", "tbm/edge/status"
ONE_TAG = "tbm/left/tags/thrust"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site") / "deploy")


@pytest.fixture(scope="module")
def broker(site):
    with site.broker() as running:
        yield running


def handshake(site, broker, name):
    context = ssl.create_default_context(cafile=site.ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    with (
        socket.create_connection(("127.0.0.1", broker.port)) as plain,
        context.wrap_socket(plain, server_hostname=name) as secured,
    ):
        return secured.version()


def test_the_certificate_holds_for_the_names_given_and_no_other(site, broker):
    for name in ("edge-pc", "192.0.2.10", "mosquitto", "localhost"):
        assert handshake(site, broker, name).startswith("TLS")
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(site, broker, "another-pc")


def test_passwords_are_random_and_closed_to_other_users(site):
    passwords = [site.secret(path.name) for path in (site.files / "secrets").iterdir()]
    assert len(set(passwords)) == len(passwords) and min(map(len, passwords)) == 32
    assert stat.S_IMODE(site.files.stat().st_mode) == 0o700
    assert stat.S_IMODE((site.files / "tls" / "ca.key").stat().st_mode) == 0o600


def test_a_second_run_changes_only_the_server_certificates(tmp_path):
    site = Site(tmp_path / "deploy")
    (site.files / "config" / "tbm-monitor.toml").write_text("# edited")
    before = {path: path.read_bytes() for path in site.files.rglob("*") if path.is_file()}
    assert site.set_up("new-name").returncode == 0
    changed = {path.name for path, content in before.items() if path.read_bytes() != content}
    assert changed == {"server.crt", "server.key"}


@pytest.mark.parametrize("addresses", [(), ("--help",), ("edge:8883",), ("a,DNS:b",)])
def test_setup_wants_host_names_or_addresses(site, addresses):
    result = site.set_up(*addresses)
    assert (result.returncode, result.stderr[:6]) == (2, "usage:")


def test_the_daemon_works_on_the_sites_configuration_with_composes_secrets(site, influx, tmp_path):
    compose = (site.deploy / "compose.yaml").read_text()
    secrets = re.findall(r"(TBM_\w+_FILE): /run/(\S+)", compose)
    broker = site.broker()
    environment = {name: str(site.files / path) for name, path in secrets}
    daemon = Daemon(tmp_path, broker.port, environment=environment)
    shutil.copy(site.files / "config" / "ca.crt", tmp_path)
    daemon.config.write_text(
        (site.files / "config" / "tbm-monitor.toml")
        .read_text()
        .replace("/var/lib/tbm-monitor", "state")
        .replace('"mosquitto"', '"localhost"')
        .replace("= 8883", f"= {broker.port}")
        .replace("= 8080", f"= {daemon.port}")
        .replace("0.0.0.0", "127.0.0.1")
        .replace("http://influxdb:8086", influx.url)
    )
    with broker, daemon, site.login(broker, "gateway") as gateway, site.login(broker, "hmi") as hmi:
        hmi.subscribe(ALARM)
        daemon.start()
        for row in islice(Drive(), 10):
            gateway.publish(TELEMETRY, json.dumps(row))
        daemon.wait(lambda: len(influx.query("SELECT * FROM telemetry")) == 10, "the samples")
        assert json.loads(hmi.receive()[1])["kind"] == "cutter"
        assert daemon.get("/")[0] == 401


def test_the_simulator_can_stand_in_for_the_gateway(site, broker, monkeypatch):
    monkeypatch.setenv("TBM_MQTT_USERNAME", "gateway")
    monkeypatch.setenv("TBM_MQTT_PASSWORD_FILE", str(site.files / "secrets" / "mqtt_gateway"))
    options = ["--mqtt", f"127.0.0.1:{broker.port}", "--ca-file", site.ca, "--machine", "trial"]
    with site.login(broker, "monitor") as monitor:
        monitor.subscribe("tbm/trial/#")
        assert run_command("simulate", *options, "--rings", 1, "--period", 60, "--speed", 0) == 0
        assert monitor.receive()[0] == "tbm/trial/telemetry"


@pytest.mark.parametrize(
    ("user", "allowed"), [("gateway", [TELEMETRY]), ("monitor", [ALARM, STATUS]), ("hmi", [])]
)
def test_each_login_writes_only_its_own_topics(site, broker, user, allowed):
    with site.login(broker, user) as session:
        topics = (TELEMETRY, ALARM, STATUS, "plc/setpoint")
        assert [topic for topic in topics if session.publish(topic)] == allowed


def test_the_hmi_reads_alarms_and_the_monitor_telemetry(site, broker):
    with (
        site.login(broker, "gateway") as gateway,
        site.login(broker, "monitor") as monitor,
        site.login(broker, "hmi") as hmi,
    ):
        monitor.subscribe("#")
        hmi.subscribe("#")
        gateway.publish(TELEMETRY)
        monitor.publish(ALARM)
        gateway.publish(ONE_TAG)
        assert hmi.receive()[0] == ALARM
        assert [monitor.receive()[0], monitor.receive()[0]] == [TELEMETRY, ONE_TAG]


def test_the_bridge_takes_alarms_to_head_office_across_an_outage(tmp_path):
    north, office = Site(tmp_path / "north"), Site(tmp_path / "office")
    for user in ("north", "office"):
        (office.files / "secrets" / f"mqtt_{user}").write_text(f"password-of-{user}")
    examples = north.deploy / "mosquitto"
    shutil.copy(examples / "head-office.acl.example", office.deploy / "mosquitto" / "acl")
    office_broker = office.broker()
    (north.files / "bridge" / "head-office.conf").write_text(
        (examples / "bridge.conf.example")
        .read_text()
        .replace("broker.example.com:8883", f"localhost:{office_broker.port}")
        .replace("/mosquitto/bridge/ca.crt", str(office.ca))
        .replace("PASSWORD_FROM_HEAD_OFFICE", "password-of-north")
    )
    with (
        office_broker,
        north.broker() as site_broker,
        north.login(site_broker, "monitor") as monitor,
    ):
        with office.login(office_broker, "office") as desk:
            desk.subscribe("sites/north/link")
            while desk.receive()[1] != "1":
                pass
        office_broker.stop()
        monitor.publish(ALARM, "raised during the outage", retain=True)
        office_broker.start()
        with office.login(office_broker, "office") as desk:
            desk.subscribe("sites/+/tbm/#")
            assert desk.receive() == (f"sites/north/{ALARM}", "raised during the outage")
            desk.subscribe("sites/north/link")
            site_broker.kill()
            while desk.receive() != ("sites/north/link", "0"):
                pass
        with office.login(office_broker, "north") as other:
            assert not other.publish(f"sites/south/{ALARM}")
