"""The real daemon, a real broker, and Apprise's webhook on loopback."""

from tests.notify.webhook import TOKEN
from tests.service.harness import Daemon
from tests.support.gateway import Gateway

ROUTES = """
[notify]
escalate_after_s = 2
[notify.routes.crew]
priorities = ["high"]
events = ["alarm", "escalation", "cleared"]
"""


def test_a_webhook_that_was_down_gets_one_alarm_and_one_escalation(
    tmp_path, mosquitto, webhook_for
):
    hook = webhook_for("crew")
    daemon = Daemon(tmp_path / "daemon", mosquitto.port, tables=ROUTES)
    with daemon, Gateway(mosquitto.port) as gateway:
        daemon.start()
        gateway.bore(700, deviation_vertical_mm=-58)
        daemon.wait(lambda: daemon.logged("did not get through"), "a failed attempt")
        hook.start()
        daemon.wait(lambda: len(hook.messages) >= 2, "the alarm and its escalation")
        assert daemon.stop() == 0

        # Once the restarted notifier has told of something new, it has had its chance to repeat.
        daemon.start()
        gateway.bore(1500, deviation_vertical_mm=-20)
        daemon.wait(lambda: "cleared" in hook.titles[-1], "the end of the alarm")

    assert hook.titles == [
        "left: Deviation alarm, high priority",
        "left: Deviation alarm NOT ACKNOWLEDGED",
        "left: Deviation alarm cleared",
    ]
    assert "58 mm below" in hook.messages[0]["message"]
    assert TOKEN not in daemon.log.read_text()
