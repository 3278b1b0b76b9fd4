"""Reads the committed dashboards, and imitates the little of Grafana that the tests need."""

import json
import re

from deploy.grafana.generator.frame import DASHBOARD_FOLDER

BOARDS = [json.loads(path.read_bytes()) for path in sorted(DASHBOARD_FOLDER.glob("*.json"))]
PANELS = [panel for board in BOARDS for panel in board["panels"]]


def all_queries():
    targets = [target for panel in PANELS for target in panel["targets"]]
    for board in BOARDS:
        targets += [annotation["target"] for annotation in board["annotations"]["list"]]
        targets += [variable["query"] for variable in board["templating"]["list"]]
    return sorted({target["query"] for target in targets})


def expand(query, machine, span="time > now() - 10m", interval="10s"):
    escaped = re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", machine)
    query = query.replace("$timeFilter", span).replace("$__interval", interval)
    return query.replace("${machine:regex}", escaped)


def is_green(panel, value):
    """A value mapping comes first, then the highest threshold reached; with no data, the lowest."""
    defaults = panel["fieldConfig"]["defaults"]
    for mapping in defaults.get("mappings", []):
        if str(value) in mapping["options"]:
            return mapping["options"][str(value)]["color"] == "green"
    lowest, *steps = defaults["thresholds"]["steps"]
    reached = [step for step in steps if value is not None and value >= step["value"]]
    return [lowest, *reached][-1]["color"] == "green"
