"""A reader's letter: the archived bulletin as they see it, whether it is news, and its message."""

import hashlib
import json
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple, cast
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from reports.archive.revisions import Revision
from reports.bulletin.wording import Wording

Reason = Literal["daily", "rise", "gap", "correction", "comment"]

_URGENCY = {"scout": 1, "prepare": 1, "spray": 2}

_RISK = {"moderate": 1, "high": 2}

_NO_SPRAYING = ("wait", "window_closed", "no_crop")


class Advice(NamedTuple):
    """What a grower acts on. ``risk`` is empty where the forecast has no class."""

    action: str
    risk: str
    fields: str = ""  # the dates on which they began to flower
    window: str = ""


@dataclass(frozen=True)
class ArchivedBulletin:
    """Wherever districts are asked for, none means all."""

    revision: Revision

    @cached_property
    def text(self) -> dict[str, Any]:
        return dict(json.loads(self.file("bulletin.json")))

    @cached_property
    def districts(self) -> list[str]:
        return list(dict.fromkeys(district for _, district in self._advice))

    @cached_property
    def say(self) -> Wording:
        return Wording(self.text["language"])

    @property
    def drawn(self) -> bool:
        """Whether it has a PDF and maps."""
        return self.revision.bulletin.suffix == ".pdf"

    def file(self, name: str) -> bytes:
        return (self.revision.folder / name).read_bytes()

    def advice(self, districts: Collection[str] = ()) -> dict[tuple[str, str], Advice]:
        """By disease and district."""
        return {
            key: own for key, own in self._advice.items() if not districts or key[1] in districts
        }

    def rows(self, disease: dict[str, Any], districts: Collection[str]) -> list[dict[str, Any]]:
        """A disease's table, most urgent first."""
        return [row for row in disease["districts"] if not districts or row["name"] in districts]

    def figures(self, districts: Collection[str]) -> dict[tuple[str, str], Any]:
        """Everything printed of these districts, in no order."""
        return {
            (disease["key"], row["name"]): row
            for disease in self.text["diseases"]
            for row in self.rows(disease, districts)
        }

    @cached_property
    def _advice(self) -> dict[tuple[str, str], Advice]:
        printed = self.figures(())
        table = self.revision.read("districts")[["disease", "district", "advice", "advice_risk"]]
        table = table.fillna({"advice": "no_crop", "advice_risk": ""})
        advice = {}
        for disease, district, action, risk in table.itertuples(index=False):
            row = printed[disease, district]
            advice[disease, district] = Advice(action, risk, row["since"], row["window"])
        return advice


_NOTHING = Advice("wait", "")


def change(
    sent: ArchivedBulletin, new: ArchivedBulletin, districts: Collection[str], *, figures: bool
) -> Reason | None:
    """Why someone who has the day's bulletin needs another. ``figures`` counts any number."""
    if sent.advice(districts) != new.advice(districts):
        return "correction"
    if figures and sent.figures(districts) != new.figures(districts):
        return "correction"
    if sent.text["comment"] != new.text["comment"]:
        return "comment" if new.text["comment"] else "correction"
    return None


def rise(
    before: ArchivedBulletin | None, new: ArchivedBulletin, districts: Collection[str]
) -> Reason | None:
    """Why someone who wants only rises needs this bulletin.

    They take silence for safety, so the loss of advice is news too.
    """
    earlier = before.advice(districts) if before else {}
    pairs = [(earlier.get(key, _NOTHING), now) for key, now in new.advice(districts).items()]
    if any(_urgency(now) > _urgency(was) or _risk(now) > _risk(was) for was, now in pairs):
        return "rise"
    if any(now.action == "no_advice" != was.action for was, now in pairs):
        return "gap"
    return None


def _urgency(advice: Advice) -> int:
    return _URGENCY.get(advice.action, 0)


def _risk(advice: Advice) -> int:
    """Risk counts only while a spray can help."""
    return 0 if advice.action in _NO_SPRAYING else _RISK.get(advice.risk, 0)


MOST_ROWS = 40
"""Of the whole region's table. Some mail readers cut a long page short."""

_SUBJECT_LENGTH = 200

_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")


@dataclass(frozen=True)
class Sender:
    name: str
    address: str
    reply_to: str | None = None

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]


def one_line(text: str) -> str:
    visible = (" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    return " ".join("".join(visible).split())


_TEMPLATES = Environment(
    loader=PackageLoader("reports.mail"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["one_line"] = one_line


@dataclass(frozen=True)
class Letter:
    """No ``districts`` means the whole region."""

    bulletin: ArchivedBulletin
    address: str
    districts: Collection[str]
    reason: Reason


def compose(letter: Letter, sender: Sender, today: date) -> EmailMessage:
    bulletin, revision, say = letter.bulletin, letter.bulletin.revision, letter.bulletin.say
    labels: list[str] = [] if letter.reason == "daily" else [letter.reason]
    if revision.issue_date < today:
        labels.insert(0, "hindcast" if revision.kind == "hindcast" else "past")
    diseases = [_disease(letter, disease, sender, say) for disease in bulletin.text["diseases"]]
    subject = _subject(bulletin, diseases, labels, say)
    notices = [say(f"mail.notice.{label}") for label in labels]
    content = {
        "say": say,
        "bulletin": bulletin.text,
        "subject": subject,
        "notices": notices,
        "diseases": diseases,
        "drawn": bulletin.drawn,
    }
    # The same letter always has the same Message-ID, which lets mail systems drop a repeat.
    whole = revision.bulletin.read_bytes()
    identity = hashlib.sha256(whole + f"{revision.number} {letter.address}".encode()).hexdigest()
    message = new_message(sender, letter.address, subject, identity[:32])
    leave = quote(sender.reply_to or sender.address, safe="@")
    message.set_raw("List-Unsubscribe", f"<mailto:{leave}?subject=unsubscribe>")
    message.set_content(_TEMPLATES.get_template("letter.txt").render(content))
    message.add_alternative(_TEMPLATES.get_template("letter.html").render(content), "html")
    if not bulletin.drawn:
        return message
    page = cast(EmailMessage, message.get_body(["html"]))
    for disease in diseases:
        name = f"advice-{disease['key']}.png"
        cid = f"<{disease['cid']}>"
        page.add_related(
            bulletin.file(name), "image", "png", cid=cid, filename=name, disposition="inline"
        )
    name = f"bulletin-{revision.issue_date}.pdf"
    message.add_attachment(whole, "application", "pdf", filename=name)
    return message


def _disease(
    letter: Letter, disease: dict[str, Any], sender: Sender, say: Wording
) -> dict[str, Any]:
    """Someone who follows districts reads their own advice first: the region's may differ."""
    rows, revision = letter.bulletin.rows(disease, letter.districts), letter.bulletin.revision
    # Some mail readers reuse an image across a thread if its identifier repeats.
    cid = f"{disease['key']}.{revision.issue_date}.{revision.number}@{sender.domain}"
    columns = {"chance": say(f"table.{disease['output']}")}
    if any(row["window"] for row in rows):
        columns = {"since": say("table.since"), "window": say("table.window")} | columns
    shown = disease | {"cid": cid, "columns": columns}
    if not letter.districts:
        listed = rows[:MOST_ROWS] if letter.bulletin.drawn else rows  # the PDF has the others
        return shown | {
            "lead": disease["headline"],
            "rows": listed,
            "more": len(rows) - len(listed),
        }
    shown["changes"] = ""  # they are the region's
    lead = " ".join(
        say("mail.yours", advice=advice, names=say.names([one_line(row["name"]) for row in group]))
        for advice, group in groupby(rows, key=lambda row: row["advice"]["text"])
    )
    return shown | {"lead": lead, "fill": rows[0]["advice"], "rows": rows, "more": 0}


def _subject(
    bulletin: ArchivedBulletin, diseases: list[dict[str, Any]], labels: list[str], say: Wording
) -> str:
    """With several diseases each is named, so that one's advice is not taken for another's."""
    advice = diseases[0]["lead"]
    if diseases[1:]:
        named = (
            say("mail.disease", disease=each["name"], advice=each["rows"][0]["advice"]["text"])
            for each in diseases
        )
        advice = "; ".join(named)
    day = say.day(bulletin.revision.issue_date, year=True)
    subject = say("mail.subject", region=bulletin.text["region"], date=day, advice=advice)
    words = [say("mail.synthetic")] if bulletin.text["synthetic"] else []
    for word in reversed(words + [say(f"mail.label.{label}") for label in labels]):
        subject = say("mail.labelled", label=word, subject=subject)
    return subject if len(subject) <= _SUBJECT_LENGTH else f"{subject[:_SUBJECT_LENGTH]}…"


def new_message(sender: Sender, to: str, subject: str, identity: str) -> EmailMessage:
    """A message to one address, with no body yet."""
    message, name, subject = EmailMessage(_POLICY), one_line(sender.name), one_line(subject)
    # Assigning a header would decode any =?...?= in it, so these two are encoded here.
    if _is_plain(name):
        message.set_raw("From", formataddr((name, sender.address)))
    else:
        message.set_raw("From", f"{Header(name, 'utf-8').encode()}\n <{sender.address}>")
    charset = "ascii" if _is_plain(subject) else "utf-8"
    message.set_raw("Subject", Header(subject, charset, header_name="Subject").encode())
    message["To"] = to
    if sender.reply_to:
        message["Reply-To"] = sender.reply_to
    message["Date"] = format_datetime(datetime.now(UTC))
    message.set_raw("Message-ID", f"<{identity}@{sender.domain}>")
    message["Auto-Submitted"] = "auto-generated"
    return message


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text
