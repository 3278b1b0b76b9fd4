import pytest

from monitor.service import worker


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    """For a worker in the test's own process."""
    monkeypatch.setattr(worker, "TICK_S", 0.1)
