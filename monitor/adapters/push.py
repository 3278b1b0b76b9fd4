"""One push service, reached through Apprise."""

import asyncio
import logging
from concurrent.futures import Future
from functools import partial
from threading import Thread
from types import SimpleNamespace
from typing import Literal

import requests
from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.plugins import dingtalk, wecombot
from pydantic import SecretStr

from monitor.errors import InputError

log = logging.getLogger(__name__)

Tone = Literal["failure", "warning", "success"]

# Both log parts of the address, and in most services the address is the credential.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).propagate = False


def _raise_on_errcode(response: requests.Response, **_: object) -> None:
    if response.status_code == requests.codes.ok and (code := response.json().get("errcode")):
        log.warning("DingTalk or WeCom refused a message with errcode %d", int(code))
        raise requests.RequestException


# Both services refuse a message with HTTP 200 and an `errcode`, which Apprise does not read. Its
# plug-ins have no hook for that, so these two get a `requests` whose `post` has one.
_checked_post = partial(requests.post, hooks={"response": _raise_on_errcode})
for _plugin in (dingtalk, wecombot):
    vars(_plugin)["requests"] = SimpleNamespace(**vars(requests) | {"post": _checked_post})


class PushService:
    def __init__(self, url: SecretStr, secret_name: str) -> None:
        # With a time limit of its own, Apprise would send from a pool that all routes share.
        asset = AppriseAsset(service_timeout=0)
        self._apprise = Apprise(asset=asset)
        if not self._apprise.add(url.get_secret_value()):
            raise InputError(
                f"{secret_name}: not an address that Apprise knows, such as mailtos://…, "
                "dingtalk://…, wecombot://…, tgram://… or, for a webhook, json://host/path"
            )
        if len(self._apprise) > 1:
            # A retry for one address would repeat the message at the others.
            raise InputError(f"{secret_name}: holds several addresses; give each its own route")

    def send(self, title: str, body: str, tone: Tone) -> asyncio.Future[bool]:
        """Whether the service took the message.

        Each send has its own daemon thread: a service that hangs holds up neither another
        route nor the exit of the program.
        """
        outcome: Future[bool] = Future()
        outcome.set_running_or_notify_cancel()

        def deliver() -> None:
            taken = False
            try:
                taken = bool(
                    self._apprise.notify(
                        body, title, NotifyType(tone), body_format=NotifyFormat.TEXT
                    )
                )
            finally:
                outcome.set_result(taken)

        Thread(target=deliver, name="push", daemon=True).start()
        return asyncio.wrap_future(outcome)
