import pytest

from tests.notify.webhook import Webhook


@pytest.fixture
def webhook_for(monkeypatch):
    """Makes the webhook of a route, not yet listening, and puts its address in the environment."""
    hooks = []

    def make(route):
        hooks.append(Webhook())
        monkeypatch.setenv(f"TBM_NOTIFY_{route.upper()}", hooks[-1].url)
        return hooks[-1]

    yield make
    for hook in hooks:
        hook.stop()
