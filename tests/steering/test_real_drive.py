from pathlib import Path

import pytest

from monitor.config import load_config
from monitor.training.source import drive_samples
from tests.benchmarks.steering_real import by_ring, definitions, detections, watch_rings

CONFIG = load_config(Path(__file__).parents[2] / "config/examples/slurry-drive.toml")
SETTINGS = CONFIG.machines["slurry"]


@pytest.fixture(scope="module")
def samples(shared_data):
    files = sorted((shared_data / "slurry-drive/5s").glob("*.csv"))
    return list(drive_samples(files, CONFIG, "slurry"))


def test_ordinary_rings_are_scored_and_seldom_poor(samples):
    results = watch_rings(samples, SETTINGS).values()
    scores = [result.score for result in results if result.score is not None]
    assert len(scores) >= 0.4 * len(results)
    assert sum(score < 60 for score in scores) <= 0.05 * len(scores)
    assert sum(result.raised for result in results) <= 0.03 * len(results)


def test_lost_steering_written_into_real_rows_is_found_within_two_rings(samples):
    found = detections(
        by_ring(samples), range(10, 215, 10), SETTINGS, definitions(SETTINGS)["moment"]
    )
    assert len(found) >= 20
    assert sum(found.values()) >= 0.9 * len(found)
