"""The broker, InfluxDB and the local store."""

from monitor.core.machine import Settings


class MqttSettings(Settings):
    host: str = "127.0.0.1"
    port: int = 1883


class InfluxSettings(Settings):
    url: str
    database: str = "tbm"


class StoreSettings(Settings):
    pass
