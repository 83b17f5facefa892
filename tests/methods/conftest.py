import pytest

from harness.methods import registry


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    registry.methods()
    monkeypatch.setattr(registry, "_methods", dict(registry._methods))
