import pytest

from tests.services.server import Services
from tests.services.site import follow_clock


@pytest.fixture
def services(monkeypatch):
    for name in ("OPEN_METEO_API_KEY", "SH_CLIENT_ID", "SH_CLIENT_SECRET"):
        monkeypatch.delenv(name, raising=False)
    with Services() as running:
        follow_clock(monkeypatch, running)
        yield running
