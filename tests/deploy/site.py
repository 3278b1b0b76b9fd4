"""A site as deploy/setup.sh makes it, and Mosquitto on the shipped configuration."""

import os
import queue
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from tests.support.servers import BIN, Mosquitto, free_port

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
DEADLINE_S = 60


def run_script(*command):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


class Site:
    def __init__(self, folder):
        self.deploy = shutil.copytree(DEPLOY, folder, ignore=shutil.ignore_patterns("site"))
        self.files = folder / "site"
        self.ca = self.files / "tls" / "ca.crt"
        self.set_up("edge-pc", "192.0.2.10").check_returncode()

    def set_up(self, *addresses):
        return run_script(self.deploy / "setup.sh", *addresses)

    def secret(self, name):
        return (self.files / "secrets" / name).read_text().strip()

    def broker(self):
        """Not yet started. Only paths and ports differ from the container's."""
        broker = Mosquitto(mkdtemp(dir=self.deploy))
        hashing = self.deploy / "mosquitto" / "hash-passwords.sh"
        run_script(hashing, self.files / "secrets", broker.folder / "passwords").check_returncode()
        broker.config = (self.deploy / "mosquitto" / "mosquitto.conf").read_text()
        for shipped, local in {
            "/mosquitto/config": self.deploy / "mosquitto",
            "/mosquitto/run": broker.folder,
            "/mosquitto/data": broker.folder,
            "/mosquitto/tls": self.files / "tls" / "mosquitto",
            "/mosquitto/bridge": self.files / "bridge",
            "listener 8883": f"listener {broker.port} 127.0.0.1",
            "listener 1883": f"listener {free_port()}",
        }.items():
            broker.config = broker.config.replace(f" {shipped}", f" {local}")
            broker.config = broker.config.replace(f"\n{shipped}", f"\n{local}")
        return broker

    @contextmanager
    def login(self, broker, user):
        session = Session(self.ca, user, self.secret(f"mqtt_{user}"), broker.port)
        try:
            yield session
        finally:
            session.client.disconnect()
            session.client.loop_stop()


class Session:
    """MQTT 5, in which the broker says when it denies a message."""

    def __init__(self, ca, user, password, port):
        self._answers, self._messages = queue.Queue(), queue.Queue()
        self.client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        client.tls_set(str(ca))
        client.username_pw_set(user, password)
        client.on_connect = client.on_publish = client.on_subscribe = self._note_answer
        client.on_message = lambda _, __, message: self._messages.put(message)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert not self._answers.get(timeout=DEADLINE_S).is_failure

    def publish(self, topic, payload="{}", retain=False):
        """Whether the broker allowed it."""
        self.client.publish(topic, payload, qos=1, retain=retain)
        return not self._answers.get(timeout=DEADLINE_S).is_failure

    def subscribe(self, topic):
        self.client.subscribe(topic, qos=1)
        self._answers.get(timeout=DEADLINE_S)

    def receive(self):
        message = self._messages.get(timeout=DEADLINE_S)
        return message.topic, message.payload.decode()

    def _note_answer(self, _client, _data, _id, reason, _properties):
        self._answers.put(reason)
