from monitor.cli import starter as command
from monitor.models.folder import load_model_set
from tests.cutter.drives import real_rings, try_placements
from tests.support.commands import run_command


def test_the_starter_is_quiet_on_the_real_drive_and_finds_the_standard_damage(shared_data):
    settings, rings = real_rings(shared_data / "slurry-drive/5s")
    places = set(range(642, 851, 7))
    untouched, runs = try_placements(rings, settings, load_model_set(None), places)
    assert len(rings) == 221
    assert len(untouched.raised) <= 0.03 * len(rings)
    assert len(untouched.in_alarm) <= 0.1 * len(rings)
    assert sum(bool(run.raised) for run in runs.values()) >= 0.8 * len(places)


def test_the_same_seed_rebuilds_the_same_starter(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "DRIVES", [("healthy", 10, False), ("healthy", 10, True)])
    texts = []
    for name, seed in [("a", 0), ("b", 0), ("c", 1)]:
        assert run_command("train", "starter", "--out", tmp_path / name, "--seed", seed) == 0
        texts.append((tmp_path / name / "cutter.model.json").read_text())
    assert texts[0] == texts[1] != texts[2]
