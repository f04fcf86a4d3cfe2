"""The bulletin as one reader's email: plain text, HTML with the maps inline, and the PDF."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from email.message import EmailMessage
from itertools import groupby
from typing import Any, cast
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from reports.bulletin.wording import Wording
from reports.mail.edition import Edition
from reports.mail.message import Sender, new_message, one_line
from reports.mail.news import Reason

MOST_ROWS = 40
"""Of the whole region's table. Some mail readers cut a long page short."""

_SUBJECT_LENGTH = 200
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

    edition: Edition
    address: str
    districts: Collection[str]
    reason: Reason


def compose(letter: Letter, sender: Sender, today: date) -> EmailMessage:
    edition, revision, say = letter.edition, letter.edition.revision, letter.edition.say
    labels: list[str] = [] if letter.reason == "daily" else [letter.reason]
    if revision.issue_date < today:
        labels.insert(0, "hindcast" if revision.kind == "hindcast" else "past")
    diseases = [_disease(letter, disease, sender, say) for disease in edition.text["diseases"]]
    subject = _subject(edition, diseases, labels, say)
    notices = [say(f"mail.notice.{label}") for label in labels]
    content = {
        "say": say,
        "bulletin": edition.text,
        "subject": subject,
        "notices": notices,
        "diseases": diseases,
    }
    # The same letter always has the same Message-ID, which lets mail systems drop a repeat.
    pdf = edition.file("bulletin.pdf")
    identity = hashlib.sha256(pdf + f"{revision.number} {letter.address}".encode()).hexdigest()
    message = new_message(sender, letter.address, subject, identity[:32])
    leave = quote(sender.reply_to or sender.address, safe="@")
    message.set_raw("List-Unsubscribe", f"<mailto:{leave}?subject=unsubscribe>")
    message.set_content(_TEMPLATES.get_template("letter.txt").render(content))
    message.add_alternative(_TEMPLATES.get_template("letter.html").render(content), "html")
    page = cast(EmailMessage, message.get_body(["html"]))
    for disease in diseases:
        name = f"advice-{disease['key']}.png"
        cid = f"<{disease['cid']}>"
        page.add_related(
            edition.file(name), "image", "png", cid=cid, filename=name, disposition="inline"
        )
    name = f"bulletin-{revision.issue_date}.pdf"
    message.add_attachment(pdf, "application", "pdf", filename=name)
    return message


def _disease(
    letter: Letter, disease: dict[str, Any], sender: Sender, say: Wording
) -> dict[str, Any]:
    """Someone who follows districts reads their own advice first: the region's may differ."""
    rows, revision = letter.edition.rows(disease, letter.districts), letter.edition.revision
    # Some mail readers reuse an image across a thread if its identifier repeats.
    cid = f"{disease['key']}.{revision.issue_date}.{revision.number}@{sender.domain}"
    columns = {"chance": say(f"table.{disease['output']}")}
    if any(row["window"] for row in rows):
        columns = {"since": say("table.since"), "window": say("table.window")} | columns
    shown = disease | {"cid": cid, "columns": columns}
    if not letter.districts:
        more = max(len(rows) - MOST_ROWS, 0)
        return shown | {"lead": disease["headline"], "rows": rows[:MOST_ROWS], "more": more}
    shown["changes"] = ""  # they are the region's
    lead = " ".join(
        say("mail.yours", advice=advice, names=say.names([one_line(row["name"]) for row in group]))
        for advice, group in groupby(rows, key=lambda row: row["advice"]["text"])
    )
    return shown | {"lead": lead, "fill": rows[0]["advice"], "rows": rows, "more": 0}


def _subject(
    edition: Edition, diseases: list[dict[str, Any]], labels: list[str], say: Wording
) -> str:
    """With several diseases each is named, so that one's advice is not taken for another's."""
    advice = diseases[0]["lead"]
    if diseases[1:]:
        named = (
            say("mail.disease", disease=each["name"], advice=each["rows"][0]["advice"]["text"])
            for each in diseases
        )
        advice = "; ".join(named)
    day = say.day(edition.revision.issue_date, year=True)
    subject = say("mail.subject", region=edition.text["region"], date=day, advice=advice)
    words = [say("mail.synthetic")] if edition.text["synthetic"] else []
    for word in reversed(words + [say(f"mail.label.{label}") for label in labels]):
        subject = say("mail.labelled", label=word, subject=subject)
    return subject if len(subject) <= _SUBJECT_LENGTH else f"{subject[:_SUBJECT_LENGTH]}…"
