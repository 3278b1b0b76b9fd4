"""A drive on MQTT, at QoS 1 and at any speed."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from time import monotonic

import aiomqtt

from simulators.sensors import Row

Message = tuple[str, bytes]

_MOST_UNACKNOWLEDGED = 200
_RECONNECT_FOR_S = 60.0


async def publish_drive(
    rows: Iterable[Row],
    encode: Callable[[Row], list[Message]],
    connect: Callable[[], aiomqtt.Client],
    speed: float,
) -> None:
    """At `speed` times real time; 0 is as fast as the broker acknowledges.

    Like a gateway it rides out a restart of the broker, and sends again what was in flight.
    MqttError if the first connection fails, or if the broker stays away.
    """
    batches = _due_batches(rows, encode, speed)
    batch = next(batches, None)
    give_up_at = 0.0
    while batch:
        try:
            async with connect() as client:
                while batch:
                    due_at, messages = batch
                    await asyncio.sleep(due_at - monotonic())
                    await _publish(client, messages)
                    give_up_at = monotonic() + _RECONNECT_FOR_S
                    batch = next(batches, None)
        except aiomqtt.MqttError:
            if monotonic() > give_up_at:
                raise
            await asyncio.sleep(0.5)


async def _publish(client: aiomqtt.Client, messages: list[Message]) -> None:
    """On an error, `messages` is left holding those that were not acknowledged."""
    sending = (client.publish(topic, payload, qos=1) for topic, payload in messages)
    errors = await asyncio.gather(*sending, return_exceptions=True)
    messages[:] = compress(messages, errors)
    for error in filter(None, errors):
        raise error


def _due_batches(
    rows: Iterable[Row], encode: Callable[[Row], list[Message]], speed: float
) -> Iterator[tuple[float, list[Message]]]:
    """Messages with the time at which they fall due. Those already overdue travel together."""
    started_at, first_ms = monotonic(), None
    batch_due_at = started_at
    messages: list[Message] = []
    for row in rows:
        first_ms = first_ms or row["time"]
        due_at = started_at + ((row["time"] - first_ms) / 1_000 / speed if speed else 0)
        if messages and (due_at > monotonic() or len(messages) >= _MOST_UNACKNOWLEDGED):
            yield batch_due_at, messages
            messages = []
        batch_due_at = due_at
        messages += encode(row)
    if messages:
        yield batch_due_at, messages
