import json

from deploy.grafana.generator.boards import dashboard_files
from deploy.grafana.generator.frame import DASHBOARD_FOLDER
from tests.deploy.dashboards import BOARDS, PANELS, all_queries, is_green


def test_the_committed_json_is_current():
    committed = {path.name: path.read_text(encoding="utf-8") for path in DASHBOARD_FOLDER.iterdir()}
    assert committed == dashboard_files(), "run: python -m deploy.grafana.generator"


def test_panels_fill_the_grid_without_hole_or_overlap():
    for board in BOARDS:
        cells = [
            (place["x"] + x, place["y"] + y)
            for place in (panel["gridPos"] for panel in board["panels"])
            for x in range(place["w"])
            for y in range(place["h"])
        ]
        assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


def test_every_panel_uses_the_provisioned_data_source():
    provisioning = DASHBOARD_FOLDER.parent / "provisioning" / "datasources" / "influxdb.yaml"
    (uid,) = {panel["datasource"]["uid"] for panel in PANELS}
    assert f"uid: {uid}\n" in provisioning.read_text()


def test_every_query_is_about_the_chosen_machine_and_escapes_its_name():
    for query in all_queries():
        assert query.startswith("SHOW") or '"machine" =~ /^${machine:regex}$/' in query


def test_only_tiles_of_the_last_half_minute_can_be_green():
    for panel in PANELS:
        if "green" in json.dumps(panel["fieldConfig"]):
            assert panel["type"] == "stat" and not is_green(panel, None)
            assert "time > now() - 30s" in panel["targets"][0]["query"]
