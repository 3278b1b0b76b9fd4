"""Apprise's DingTalk and WeCom plug-ins, pointed at a webhook on loopback."""

import pytest
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.wecombot import NotifyWeComBot
from pydantic import SecretStr

from monitor.adapters.push import PushService

KEY = "5f2c0a1b9e"


@pytest.mark.parametrize("plugin", [NotifyDingTalk, NotifyWeComBot])
async def test_a_refusal_inside_a_200_is_a_failure(plugin, webhook_for, monkeypatch, root_log):
    hook = webhook_for("crew").start()
    monkeypatch.setattr(plugin, "notify_url", f"http://127.0.0.1:{hook.port}/{KEY}")
    monkeypatch.setattr(plugin, "request_rate_per_sec", 0)
    service = PushService(SecretStr(f"{plugin.secure_protocol}://{KEY}?rto=120"), "NAME")
    assert isinstance(service._apprise[0], plugin)
    for answer, taken in [
        (b'{"errcode": 0, "errmsg": "ok"}', True),
        (b'{"errcode": 310000, "errmsg": "%s is refused"}' % KEY.encode(), False),
        (b"<html>Log in to use this network</html>", False),
    ]:
        hook.answer = answer
        assert await service.send("title", "body", "failure") is taken, answer
    assert hook.attempt_count == 3
    assert "errcode 310000" in root_log() and KEY not in root_log()
