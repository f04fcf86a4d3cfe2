"""Comments and corrections through real runs, and users' text in every medium."""

import csv
import io
import json
from email import message_from_bytes, policy
from html.parser import HTMLParser

import pytest

from forecast import synthetic
from reports.archive.query import query
from reports.mail.letter import Sender, new_message
from tests.support.bulletins import text_of
from tests.support.mail import PASSWORD, USERNAME, html, plain
from tests.support.region import stations, write_region

AWKWARD = [
    "<b>Bold</b> & <img src=x>",
    '#panic("x") *star* $y$',
    "Two\r\nBcc: x@example.org",
    "=1+1",
    "=?utf-8?q?a=0D=0AX:_y?=",
    "{{ 7 * 7 }} {date}",
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def squeezed(text):
    return "".join(text.split())


def attachment(message):
    return text_of(io.BytesIO(next(message.iter_attachments()).get_content()))


def test_names_and_comments_stay_text_in_mail_headers_pdf_and_csv(service, server):
    districts = synthetic.districts()
    districts.loc[: len(AWKWARD) - 1, "name"] = AWKWARD
    write_region(service.home, districts=districts, more=server.settings())
    quoted = [name.replace('"', '""') for name in AWKWARD]
    service.readers("all", *(f'n{n}@example.org,"{name}"' for n, name in enumerate(quoted)))
    comment = '=SUM(A1) <script>alert(1)</script>\n#image("/etc/x") _it_\n.\nSubject: other'

    assert service("comment", comment, "--signed", "<i>Duty</i>\n#forecaster").status == 0
    assert service("run").status == service("send").status == 0

    (message,) = server.to("all")
    page = Page(html(message))
    assert not {"script", "b", "i"} & set(page.tags)
    assert page.tags.count("img") == 0  # the advice is alike everywhere, so there is no map
    for medium in (page.text, plain(message), attachment(message)):
        for text in (*AWKWARD, *comment.splitlines(), "<i>Duty</i> #forecaster"):
            assert squeezed(text) in squeezed(medium)
    for number, name in enumerate(AWKWARD):
        (own,) = server.to(f"n{number}")
        assert own["Subject"].endswith(f": {' '.join(name.split())}.")
        assert own.keys() == message.keys()
    assert len(server.received) == 1 + len(AWKWARD)
    export = service("query", "SELECT district FROM district_risk", "--format", "csv").out
    cells = {row[0] for row in csv.reader(io.StringIO(export, newline=""))}
    assert {f"'{name}" if name[0] == "=" else name for name in AWKWARD} <= cells


@pytest.mark.parametrize("text", [*AWKWARD, 'São "Borja", RS', "江都区" * 40, "a\u2028b\x00c"])
def test_any_text_survives_in_a_subject_and_a_senders_name(text):
    sent = bytes(new_message(Sender(text[:20], "from@example.org"), "to@example.org", text, "id"))

    message = message_from_bytes(sent, policy=policy.default)

    assert message.keys() == ["From", "Subject", "To", "Date", "Message-ID", "Auto-Submitted"]
    assert message["Subject"] == " ".join(text.replace("\0", " ").split())
    (sender,) = message["From"].addresses
    assert sender.addr_spec == "from@example.org"
    assert squeezed(sender.display_name) == squeezed(text[:20].replace("\0", ""))
    assert max(map(len, sent.splitlines())) <= 100


def test_a_comment_then_a_correction_are_new_revisions_that_say_so(service, server):
    write_region(service.home, more=server.settings())
    service.issue()
    service("send")

    service("comment", "Rain is due on Sunday.", "--signed", "Duty forecaster")
    service("send")
    dry = stations().assign(rh_pct=lambda table: table["rh_pct"] - 25)
    write_region(service.home, weather=dry, more=server.settings())
    service("run")
    service("send")

    _, commented, corrected = server.to("a")
    assert "Forecaster's comment: Test Island" in commented["Subject"]
    assert "Correction" not in attachment(commented)
    assert "Correction: Test Island" in corrected["Subject"]
    for text in (plain(corrected), attachment(corrected)):
        assert "Correction: revision 3 replaces revision 2" in text
        assert "Rain is due on Sunday." in text
    runs = query(service.home, "SELECT * FROM runs ORDER BY revision")
    assert list(runs["revision"]) == [1, 2, 3]
    last = runs.iloc[-1]
    assert json.loads(last["models"]) == {"fhb": "us-humidity"}
    assert json.loads(last["settings"])["crop"]["variety"] == "MS"
    assert last["inputs"] != runs["inputs"][1]
    for private in ("example.org", "recipients", USERNAME, PASSWORD):
        assert private not in runs.to_csv()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Rain is due."], "needs a text and a signature"),
        (["x" * 1001, "--signed", "Office"], "Shorten it"),
        (["Late", "--signed", "Office", "--date", "2024-09-19"], "is past"),
        (["--remove"], "There is no comment"),
    ],
)
def test_a_bad_comment_is_refused(service, arguments, message):
    assert message in service("comment", *arguments).err
    assert not (service.home / "comments").exists()


def test_a_comment_for_a_day_to_come_can_be_withdrawn(service):
    saved = service.home / "comments" / "2024-09-21.json"

    service("comment", "Field day", "--signed", "Office", "--date", "2024-09-21")
    assert json.loads(saved.read_bytes())["format_version"] == 1
    service("comment", "--remove", "--date", "2024-09-21")

    assert not saved.exists()
