import gc
import ipaddress
import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.reference import DATA
from tests.support.needs import lacking

# The tests run in parallel already.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
    os.environ.setdefault(variable, "1")

# Every test and subprocess runs as on a machine with no fonts, unless it asks for `chinese_font`.
os.environ["PHYTOCAST_FONTS"] = str(Path(__file__).with_name("support"))


SLOWEST = ("archive", "test_season", "test_reference_region", "test_demo", "test_examples")


def group_of(item):
    """Tests that share costly fixtures run in one process: a file's, or all the archive's."""
    return "archive" if item.path.parent.name == "archive" else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: group_of(item) not in SLOWEST)  # so that the processes end together
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.real_data)


def pytest_collection_finish():
    """Spare Python its searches for garbage among all the libraries that the tests have loaded."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def real_data():
    """The folder of reference data, which is not part of the project."""
    if not DATA.is_dir():
        lacking(f"the reference data at {DATA}")
    return DATA


@pytest.fixture
def chinese_font(monkeypatch):
    """The system's fonts, which are otherwise hidden."""
    from reports.typesetting import missing_font

    monkeypatch.delenv("PHYTOCAST_FONTS")
    if missing_font("小麦"):
        lacking("a Chinese font")


@pytest.fixture
def no_pictures(monkeypatch):
    """Runs archive their bulletin's words but draw nothing, which takes most of a small run."""
    monkeypatch.setattr("reports.bulletin.content.Bulletin.draw", lambda *_: None)


@pytest.fixture(autouse=True)
def only_loopback(request, monkeypatch):
    """Fail a test that looks up or connects to another host."""
    if request.node.get_closest_marker("live"):
        return

    def require_loopback(host):
        if host not in (None, "", "localhost", socket.gethostname()):
            try:
                local = ipaddress.ip_address(host).is_loopback
            except ValueError:
                local = False
            if not local:
                pytest.fail(f"the test tried to reach {host}")

    def connect(self, address, connect=socket.socket.connect):
        if isinstance(address, tuple):
            require_loopback(address[0])
        return connect(self, address)

    def look_up(host, *arguments, look_up=socket.getaddrinfo, **options):
        require_loopback(host)
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def phytocast(capsys, monkeypatch):
    """Run the command line in this process."""
    from jobs.cli import main

    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["phytocast", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Finished(ended.value.code or 0, *capsys.readouterr())

    return command
