"""Refreshing the site's files, and serving them."""

import http.client
import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import date

import httpx
import pandas as pd
import pytest

from forecast.errors import InputError
from reports.archive.revisions import new_revision
from reports.languages.wording import Wording
from reports.web.site import refresh_pages
from tests.support.archive import folder_of
from tests.support.pages import served


def files(site):
    return {
        path.relative_to(site).as_posix(): (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in site.rglob("*")
        if path.is_file()
    }


def test_a_correction_rewrites_only_what_it_changes_and_replaces_its_bulletin(copy):
    before = files(site := refresh_pages(copy))
    assert files(refresh_pages(copy)) == before
    with new_revision(copy, date(2024, 10, 25), "issued") as draft:
        shutil.copytree(folder_of(copy, "2024-10-25"), draft.folder, dirs_exist_ok=True)
        (draft.folder / "bulletin.pdf").write_bytes(b"corrected")

    after = files(refresh_pages(copy))

    changed = {name for name in after if after[name] != before.get(name)}
    assert {name for name in changed if not name.startswith("bulletins.")} == {
        *(".phytocast", "data/now.js", "data/2024-10-25.js", "bulletins/2024-10-25.pdf"),
        *(f"api/v1/{name}.json" for name in ("index", "dates/2024-10-25", "decisions/2024-10-25")),
    }
    assert set(before) - set(after) == {"bulletins/2024-10-25.txt"}
    assert (site / "bulletins" / "2024-10-25.pdf").read_bytes() == b"corrected"


def test_a_refresh_mends_and_prunes_the_site_but_keeps_the_users_files(copy):
    site = copy / "web"
    (site / "CNAME").write_text("mine")
    lost = ["data/2024-09-20.js", "data/season-2025-3.js", "api/v1/districts.geojson"]
    for name in lost:
        (site / name).unlink()
    (site / "data" / "2024-08.json").write_text("{")  # as the last release wrote
    shutil.rmtree(copy / "archive" / "2023-09-20")

    names = files(refresh_pages(copy))

    assert {"CNAME", *lost} <= set(names)
    assert [name for name in names if re.search(r"2023(-|\.json)|2024-08\.json", name)] == []


def test_a_damaged_list_of_contents_costs_only_time(copy):
    before = files(site := copy / "web")
    (site / ".phytocast").write_text("{")

    assert set(files(refresh_pages(copy))) == set(before)


def test_someone_elses_web_folder_is_left_alone(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web" / "index.html").write_text("mine")

    with pytest.raises(InputError, match="did not write"):
        refresh_pages(tmp_path)
    assert (tmp_path / "web" / "index.html").read_text() == "mine"


def test_an_empty_archive_has_pages_that_say_so(tmp_path):
    assert "no forecast yet" in (refresh_pages(tmp_path) / "index.html").read_text()


def test_the_site_holds_no_path_setting_or_survey_position(home):
    pages = [path for path in (home / "web").rglob("*") if path.suffix not in ("", ".pdf")]
    text = "".join(path.read_text("utf-8") for path in pages if path.name != "schema.json")
    positions = pd.read_parquet(home / "archive" / "verification.parquet")["lat"].astype(str)

    assert "Test Island" in text
    for private in ["neill", "districts.geojson", "value_column", "://"]:
        assert private not in text
    # Whole numbers, since a corner of a district may begin with the same digits.
    assert set(positions).isdisjoint(re.findall(r"-?\d+\.\d+", text))


@pytest.fixture
def fetch(copy):
    """The status of a request, sent as written."""

    def status(path, host="localhost:8000"):
        connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
        connection.request("GET", path, headers={"Host": host})
        with connection.getresponse() as response:
            return response.status

    with served(copy) as address:
        yield status


def test_only_the_pages_are_served(copy, fetch):
    (copy / "web" / "out").symlink_to(copy)

    assert [fetch(path) for path in ("/", "/record.html", "/data/now.js?v=1")] == [200] * 3
    assert fetch("/", host="elsewhere.invalid") == 403
    for path in (
        *("/../phytocast.toml", "/%2e%2e/phytocast.toml", "/..%2fphytocast.toml", "/%00"),
        *(f"/{copy}/phytocast.toml", "/out/phytocast.toml", "/data/", "/.phytocast"),
    ):
        assert fetch(path) == 404, path


def test_a_busy_port_is_named(ask, address):
    failed = ask("serve", "--port", address.rpartition(":")[2])

    assert failed.status == 1
    assert "Choose another with --port" in failed.err


@pytest.mark.skipif(os.name != "posix", reason="sends Ctrl-C as a signal")
def test_serve_builds_the_pages_and_stops_on_ctrl_c(copy):
    shutil.rmtree(copy / "web")
    program = "import signal; signal.signal(2, signal.default_int_handler); "  # even under nohup
    program += "from jobs.cli import main; main()"
    command = [sys.executable, "-c", program, "--home", copy, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            assert "Test Island" in httpx.get(address, timeout=60, trust_env=False).text
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.mark.parametrize("language", ["pt", "zh"])
def test_the_pages_speak_the_language_of_the_last_run(copy, language):
    path = folder_of(copy, "2025-09-20") / "runs.parquet"
    run = pd.read_parquet(path)
    run["settings"] = run["settings"].str.replace('"language":"en"', f'"language":"{language}"')
    run.to_parquet(path)

    site, say = refresh_pages(copy), Wording(language)

    assert say("web.scores.intro") in (site / "record.html").read_text("utf-8")
    assert say.day(date(2024, 9, 13), year=True) in (site / "bulletins.html").read_text("utf-8")
