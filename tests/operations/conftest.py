import json
import shutil
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
import time_machine

from data_sources.storage import locked
from jobs.run import run
from jobs.settings.sections import PASSWORD_VARIABLE
from jobs.workspace import Workspace
from reports.archive.revisions import Revision, current_revision, new_revision
from reports.languages.wording import Wording
from tests.support.mail import PASSWORD, MailServer
from tests.support.region import stations, write_region

RISKS = {"spray": "high", "prepare": "moderate", "no_spray_needed": "low"}


@pytest.fixture
def clock():
    """06:00 on 20 September 2024 in the test region, which is an hour behind UTC."""
    with time_machine.travel(datetime(2024, 9, 20, 7, tzinfo=UTC).timestamp()) as traveller:
        yield lambda text: traveller.move_to(datetime.fromisoformat(text).timestamp())


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with MailServer(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def real_revision(tmp_path_factory):
    workspace = Workspace.open(write_region(tmp_path_factory.mktemp("real")))
    run(workspace, now=datetime(2024, 9, 20, 6))
    return current_revision(workspace.home, date(2024, 9, 20))


@dataclass
class Service:
    """A region with a mail server. ``issue`` archives a copy of a real forecast, which is quicker
    than making one and lets a test choose the advice."""

    home: Path
    server: MailServer
    model: Revision
    phytocast: object

    def __call__(self, *arguments):
        return self.phytocast("-c", self.home / "phytocast.toml", *arguments)

    @property
    def workspace(self):
        return Workspace.open(self.home / "phytocast.toml")

    def configure(self, more="", **mail):
        recent = stations().query("'2024-08-25' <= date <= '2024-09-24'")
        write_region(self.home, weather=recent, more=f"{more}\n{self.server.settings(**mail)}")

    def readers(self, *rows):
        rows = [row if "@" in row else f"{row}@example.org" for row in rows]
        text = "\n".join(["email,districts,when", *rows])
        (self.home / "recipients.csv").write_text(text, encoding="utf-8")

    def issue(self, day="2024-09-20", advice=None, kind="issued", edit=lambda text, table: None):
        """``advice`` is by district; the others keep the real forecast's."""
        text = json.loads((self.model.folder / "bulletin.json").read_bytes())
        table = self.model.read("districts")
        rows = {row["name"]: row for row in text["diseases"][0]["districts"]}
        for district, action in (advice or {}).items():
            action, risk = action if isinstance(action, tuple) else (action, RISKS.get(action))
            table.loc[table["district"] == district, ["advice", "advice_risk"]] = [action, risk]
            rows[district]["advice"]["text"] = Wording()(f"advice.{action}")
        edit(text, table)
        shapes = self.model.folder.parents[1] / "shapes"
        shutil.copytree(shapes, self.home / "archive" / "shapes", dirs_exist_ok=True)
        with locked(self.home), new_revision(self.home, date.fromisoformat(str(day)), kind) as new:
            shutil.copytree(self.model.folder, new.folder, dirs_exist_ok=True)
            (new.folder / "bulletin.json").write_text(json.dumps(text))
            made = self.model.read("runs").assign(created_at=datetime.now(UTC).replace(tzinfo=None))
            new.write({"districts": table, "runs": made})
        return current_revision(self.home, new.issue_date)


@pytest.fixture
def service(tmp_path, real_revision, server, clock, phytocast):
    service = Service(tmp_path, server, real_revision, phytocast)
    service.configure()
    service.readers("a", "b", "c")
    return service
