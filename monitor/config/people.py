"""The driver's page and notifications."""

from monitor.core.machine import Settings


class WebSettings(Settings):
    port: int = 8080


class NotifySettings(Settings):
    pass
