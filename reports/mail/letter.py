"""One reader's message, made for a phone: what to do in their fields, then in their districts.

Whatever a grower can decide without is left to their own page and the PDF.
"""

import hashlib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr
from functools import cached_property
from itertools import groupby
from typing import Any, cast
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from reports.bulletin.archived import in_one_line, most_urgent_first
from reports.bulletin.overview import districts_by_disease
from reports.exports import as_csv
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.languages.wording import Wording
from reports.mail.districts import MOST_NAMES, region_in_brief, section
from reports.mail.maps import ADVISERS_FIELDS, fields_map, region_map
from reports.mail.news import ArchivedBulletin, Interests, Reason, Turn, names_for_one_reader
from reports.mail.plan import Plan

_TABLE = [
    *("disease", "field", "district", "advice", "spray_from", "spray_until", "decide_on"),
    *("probability", "index", "net_return_kg_ha", "variety", "flowering_basis", "note"),
    *("crop", "measure", "risk", "ahead_risk", "best_day", "field_id", "reason"),
]
_DECIMALS = {"probability": 2, "index": 2, "net_return_kg_ha": 0}
_MOST_IN_THE_LEAD = 2
_PICTURES_BYTES = 80_000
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
    """What one reader is owed, in the words of ``say``, and why. It opens with any answers that
    have ``turned``.

    ``link`` is the secret address of their private page, if they have one.
    """

    bulletin: ArchivedBulletin
    address: str
    interests: Interests
    reason: Reason
    say: Wording = field(default_factory=Wording)
    turned: tuple[Turn, ...] = ()
    link: str | None = field(default=None, repr=False)

    @property
    def text(self) -> dict[str, Any]:
        """The bulletin's content."""
        return self.bulletin.text_in(self.say)

    @property
    def drawn(self) -> bool:
        """Whether there is a PDF for it."""
        return self.bulletin.revision.bulletin_in(self.say.language).suffix == ".pdf"

    @cached_property
    def fields(self) -> pd.DataFrame:
        """The rows of the reader's own fields, and of nobody else's."""
        rows = self.bulletin.fields
        rows = rows[rows["field_id"].isin(self.interests.fields)]
        return rows.assign(field=names_for_one_reader(rows))


def compose(letter: Letter, sender: Sender, today: date) -> EmailMessage:
    """The message as text and HTML, with the PDF and, for an adviser, their tables."""
    bulletin, revision, say = letter.bulletin, letter.bulletin.revision, letter.say
    labels: list[str] = [] if letter.reason == "daily" else [letter.reason]
    if letter.turned and not labels:
        labels = ["turned"]
    if revision.issue_date < today:
        labels.insert(0, "hindcast" if revision.kind == "hindcast" else "past")
    # The same letter always has the same Message-ID, which lets mail systems drop a repeat.
    whole = revision.bulletin_in(say.language).read_bytes()
    reader = letter.address, letter.interests.as_text()
    identity = hashlib.sha256(whole + f"{revision.number} {reader}".encode()).hexdigest()[:32]
    pictures: dict[str, bytes] = {}

    def embedded(name: str, picture: bytes | None) -> str | None:
        """Its identifier. Some mail readers reuse an image across a thread if that repeats."""
        if not picture or len(picture) + sum(map(len, pictures.values())) > _PICTURES_BYTES:
            return None
        pictures[cid := f"{name}.{identity}@{sender.domain}"] = picture
        return cid

    told = {disease["key"]: disease for disease in letter.text["diseases"]}
    plan = Plan(letter.fields, told, revision.issue_date)
    content = say.all_of(_of_fields(plan) | _of_districts(letter))
    content["fields_map"] = embedded(
        "fields", fields_map(bulletin, plan.rows.drop_duplicates("field_id"), say)
    )
    for disease in content["diseases"]:
        picture = None if content["fields"] else region_map(bulletin, told[disease["key"]], say)
        disease["map"] = embedded(disease["key"], picture)
    subject = _subject(letter, content, labels)
    content |= {
        "say": say,
        "bulletin": letter.text,
        "subject": subject,
        "notices": [*_turns(letter), *(say(f"mail.notice.{n}") for n in labels if n != "turned")],
        "small_print": _small_print(letter),
        "link": letter.link,
    }
    message = new_message(sender, letter.address, subject, identity)
    leave = quote(sender.reply_to or sender.address, safe="@")
    message.set_raw("List-Unsubscribe", f"<mailto:{leave}?subject=unsubscribe>")
    message.set_content(_TEMPLATES.get_template("letter.txt").render(content))
    message.add_alternative(_TEMPLATES.get_template("letter.html").render(content), "html")
    page = cast(EmailMessage, message.get_body(["html"]))
    for cid, picture in pictures.items():
        name = f"map-{cid.split('.')[0]}.png"
        page.add_related(
            picture, "image", "png", cid=f"<{cid}>", filename=name, disposition="inline"
        )
    for name, rows in _tables(letter).items():
        table = as_csv(rows).encode("utf-8-sig")  # as Excel expects
        message.add_attachment(table, "text", "csv", filename=f"{name}-{revision.issue_date}.csv")
    if letter.drawn:
        name = f"bulletin-{revision.issue_date}.pdf"
        message.add_attachment(whole, "application", "pdf", filename=name)
    return message


def _of_fields(plan: Plan) -> dict[str, Any]:
    if plan.fields.empty:
        return {"fields": [], "more_fields": 0, "remarks": []}
    more = plan.fields["field_id"].nunique() - len(plan.by_field)
    return {"fields": plan.lines(), "more_fields": more, "remarks": plan.remarks()}


def _of_districts(letter: Letter) -> dict[str, Any]:
    """A reader with fields gets this in full only for districts that they have named."""
    say, text, followed = letter.say, letter.text, letter.interests.districts
    in_season, resting = most_urgent_first(text["diseases"])
    if len(letter.fields) and not followed:
        around = [] if letter.interests.only_fields else map(region_in_brief, in_season)
        return {"around": facts.joined(around), "diseases": [], "closing": []}
    diseases = [section(letter.bulletin, told, followed, say) for told in in_season]
    for disease in diseases:
        disease["lead"] = _lead(disease["rows"]) if followed else disease["headline"]
        disease["first"] = disease.pop("rows")[0]["advice"]["text"]
    closing = [in_one_line(told, say) for told in resting]
    if any(told.get("scouting") for told in in_season):
        closing.insert(0, say("note.unchecked"))
    if any(told.get("can_spray") for told in in_season):
        closing.insert(0, text["dry_days"])
    return {"around": "", "diseases": diseases, "closing": closing}


def _small_print(letter: Letter) -> list[str]:
    """The data's gaps and credits stand in the PDF, if there is one."""
    say, text = letter.say, letter.text
    sources = [say("mail.attached")] if letter.drawn else [*text["gaps"], *text["credits"]]
    return [say("page.label"), *sources, say("mail.leave_by_page" if letter.link else "mail.leave")]


def _tables(letter: Letter) -> dict[str, pd.DataFrame]:
    """An adviser's, by name: their many fields; and with several diseases, their districts."""
    text, interests, tables = letter.text, letter.interests, {}
    if len(interests.fields) >= ADVISERS_FIELDS:
        tables["fields"] = letter.fields.reindex(columns=_TABLE).round(_DECIMALS)
    if len(text["diseases"]) > 1 and (tables or not interests.fields):
        districts = (
            set(letter.fields["district"].dropna())
            if interests.only_fields
            else interests.districts
        )
        tables["districts"] = districts_by_disease(text, letter.say, districts)
    return tables


def _turns(letter: Letter) -> list[str]:
    """A notice of the answers that have turned, if any have."""
    say, alike = letter.say, defaultdict(list)
    names = dict(zip(letter.fields["field_id"], letter.fields["field"], strict=True))
    for key, *advice in letter.turned:
        alike[tuple(say(f"advice.{each}") for each in advice)].append(one_line(names.get(key, key)))
    sentences = [
        say("mail.turned", names=facts.names(turned, most=MOST_NAMES), was=was, now=now)
        for (was, now), turned in alike.items()
    ]
    return [say("marks.space").join(sentences)] if sentences else []


def _lead(rows: list[dict[str, Any]]) -> Text:
    """The most urgent advice, with the fields or districts that have it."""

    def advice_of(row: dict[str, Any]) -> Text:
        advice = row["advice"]["text"]
        return (
            phrase("line.aside", text=advice, aside=row["disease"])
            if row.get("disease")
            else advice
        )

    groups = [
        facts.labelled(advice, facts.names([one_line(row["name"]) for row in group], most=4))
        for advice, group in groupby(rows, key=advice_of)
    ]
    return facts.sentences(groups[:_MOST_IN_THE_LEAD])


def _subject(letter: Letter, content: dict[str, Any], labels: list[str]) -> str:
    """With several diseases each is named, so that one's advice is not taken for another's."""
    text, diseases = letter.text, content["diseases"]
    if content["fields"]:
        advice = _lead(content["fields"])
    elif not diseases:
        unsupported = any(disease.get("unsupported") for disease in text["diseases"])
        advice = phrase("advice.no_advice" if unsupported else "page.out_of_season")
    elif len(text["diseases"]) > 1:
        advice = facts.joined(
            (facts.labelled(d["short_name"], d["first"]) for d in diseases), "semicolon"
        )
    else:
        advice = diseases[0]["lead"]
    day = facts.day(letter.bulletin.revision.issue_date, year=True)
    whole = phrase("mail.subject", region=text["region"], date=day, advice=advice)
    for key in reversed(["synthetic"] * text["synthetic"] + [f"label.{label}" for label in labels]):
        whole = facts.labelled(phrase(f"mail.{key}"), whole)
    subject = letter.say.word(whole)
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
