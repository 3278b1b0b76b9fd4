from zoneinfo import ZoneInfo

from monitor.config.people import Occasion
from monitor.core.records import Alarm, AlarmKind, AlarmState, Priority
from monitor.messages import text
from monitor.notify.ledger import Notice
from monitor.notify.wording import compose
from tests.support.staged import EVIDENCE, START_MS

SHANGHAI = ZoneInfo("Asia/Shanghai")


def notice(machine="left", kind=AlarmKind.DEVIATION, priority=Priority.HIGH, ring=644):
    alarm = Alarm(kind, priority, AlarmState.UNACKNOWLEDGED, True, EVIDENCE, START_MS, ring)
    return Notice(Occasion.ALARM, machine, alarm)


def test_a_message_says_which_machine_what_since_when_and_what_to_do():
    message = compose([notice()], "en", SHANGHAI)
    assert message.title == "left: Deviation alarm, high priority"
    evidence, since, action = message.body.splitlines()
    assert "62 mm below" in evidence
    assert since == "Since 2026-01-01 14:00:00 UTC+08:00, ring 644."
    assert action == f"What to do: {text('action.deviation')}"


def test_a_message_is_in_the_language_of_its_route():
    message = compose([notice()], "zh", SHANGHAI)
    assert message.title == "left：轴线偏差报警，高优先级"
    assert text("action.deviation", "zh") in message.body


def test_an_alarm_before_the_first_ring_names_none():
    assert "ring" not in compose([notice(ring=None)], "en", SHANGHAI).body


def test_a_flood_makes_one_short_message_that_leads_with_the_most_urgent():
    lost = [notice(f"tbm-{n}", AlarmKind.DATA_LOSS, Priority.MEDIUM) for n in range(200)]
    message = compose([*lost, notice()], "en", SHANGHAI)
    assert message.title == "left: Deviation alarm, high priority (and 200 more)"
    assert message.body.endswith("tbm-9 and 190 more")
    assert len(message.body.encode()) < 2000
