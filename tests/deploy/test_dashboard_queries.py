"""The committed dashboards' queries on real InfluxDB, after a drive through the real daemon."""

import json
import re
import time
from types import SimpleNamespace

import pytest

from simulators.drive import Drive
from tests.deploy.dashboards import PANELS, all_queries, expand, is_green
from tests.service.harness import Client, Daemon
from tests.support.servers import Influx, Mosquitto

LAST_RING = 30  # well after the first advice and its follow-up; the rest is kept for a live feed
MACHINE = """
alarms.data_loss_after_s = 3
steering.chamber_window_bar = [0.1, 3.0]
"""


def add_compose_logins(influx):
    influx.query("CREATE USER admin WITH PASSWORD 'a' WITH ALL PRIVILEGES")
    influx.login = ("admin", "a")
    influx.query("CREATE DATABASE tbm")
    influx.query("CREATE USER monitor WITH PASSWORD 'm'; GRANT WRITE ON tbm TO monitor")
    influx.query("CREATE USER grafana WITH PASSWORD 'g'; GRANT READ ON tbm TO grafana")
    influx.login = ("grafana", "g")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    start_ms = (int(time.time()) - 7 * 86_400) * 1000
    rows = iter(Drive("pressure-high", seed=2, rings=32, period_s=10, start_ms=start_ms))
    with (
        Mosquitto(folder / "broker") as broker,
        Influx(folder / "influx", http="auth-enabled = true") as influx,
        Daemon(
            folder,
            broker.port,
            influx.url,
            influx='username = "monitor"',
            machine=MACHINE,
            environment={"TBM_INFLUX_PASSWORD": "m"},
        ) as daemon,
        Client(broker.port).listen() as gateway,
    ):
        add_compose_logins(influx)
        daemon.start()
        daemon.wait(lambda: gateway.alarm("data_loss").get("active"), "an alarm to annotate")
        count = 0
        while (row := next(rows))["ring"] <= LAST_RING:
            gateway.send(row)
            count += 1
        gateway.flush()
        daemon.wait_delivered(count, timeout_s=600)
        yield SimpleNamespace(influx=influx, daemon=daemon, feed=lambda: gateway.send(next(rows)))


def empty_columns(influx, query):
    """InfluxDB answers a misspelt field with no series, or with nulls beside the other columns."""
    whole_drive = {} if '"health"' in query else {"span": "time > now() - 8d", "interval": "1h"}
    rows = influx.query(expand(query, "left", **whole_drive))
    if not rows:
        return ["all"]
    wanted = {*re.findall(r' AS "([^"]+)"', query), *rows[0]}
    return [column for column in wanted if all(row.get(column) is None for row in rows)]


def green_tiles(influx, now="now()"):
    tiles = {p["title"]: p for p in PANELS if "green" in json.dumps(p["fieldConfig"])}
    return {
        title
        for title, panel in tiles.items()
        for row in influx.query(expand(panel["targets"][0]["query"], "left").replace("now()", now))
        if is_green(panel, row["last"])
    }


def feed_until_green(stack):
    def is_healthy():
        stack.feed()
        time.sleep(0.3)  # the pace of the feed
        return {"Monitor problems", "Age of data", "Sensors"} <= green_tiles(stack.influx)

    stack.daemon.wait(is_healthy, "green tiles")


def test_every_column_of_every_query_has_data(stack):
    # Rates need two health points, and the tiles one from after the monitor had caught up.
    caught_up = 'SELECT "lag_s" FROM "health" WHERE "lag_s" = 0 AND time > now() - 20s'
    stack.daemon.wait(lambda: len(stack.influx.query(caught_up)) > 1, "health points")
    empty = {query: empty_columns(stack.influx, query) for query in all_queries()}
    assert {query: columns for query, columns in empty.items() if columns} == {}


def test_a_misspelt_field_would_be_noticed(stack):
    query = next(query for query in all_queries() if 'mean("predicted_score")' in query)
    assert empty_columns(stack.influx, query.replace("_score", "_scor")) == ["predicted"]


def test_shap_panels_show_every_input_and_not_the_base(stack):
    for measurement in ("cutter", "attitude"):
        fields = {
            row["fieldKey"] for row in stack.influx.query(f"SHOW FIELD KEYS FROM {measurement}")
        }
        query = next(q for q in all_queries() if "shap_" in q and f'"{measurement}"' in q)
        shown = stack.influx.query(expand(query, "left", "time > now() - 8d", "1h"))[0]
        inputs = {name for name in fields if name.startswith("shap_")} - {"shap_base"}
        assert set(shown) - {"time"} == {f"mean_{name}" for name in inputs}


@pytest.mark.parametrize("name", ["lef", "l.ft", "x/ OR machine =~ /left", "x' OR '1' = '1"])
def test_a_machine_name_is_only_ever_a_name(stack, name):
    query = next(query for query in all_queries() if 'last("ring") FROM' in query)
    assert stack.influx.query(expand(query, "left"))
    assert not stack.influx.query(expand(query, name))


def test_nothing_stays_green_when_the_feed_or_the_monitor_stops(stack):
    feed_until_green(stack)
    stack.daemon.wait(lambda: not green_tiles(stack.influx), "the silence to show")
    feed_until_green(stack)
    stack.daemon.kill()
    assert green_tiles(stack.influx, now="now() + 31s") == set()
