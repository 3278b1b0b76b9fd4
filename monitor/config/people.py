"""The driver's page, notifications and shifts."""

from monitor.core.machine import Settings


class WebSettings(Settings):
    port: int = 8080


class NotifySettings(Settings):
    pass


class ReportSettings(Settings):
    pass
