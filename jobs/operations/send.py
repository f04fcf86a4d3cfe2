"""Email a bulletin, at most once to each reader."""

import os
import re
import uuid
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path

from data_sources.recipients import plain_address
from data_sources.storage import locked, publish, scratch
from forecast.errors import InputError
from jobs.operations.logs import log, redact
from jobs.operations.outbox import Outbox, mail_settings, read_outbox
from jobs.project import Project
from jobs.settings.operations import PASSWORD_VARIABLE
from reports.archive.revisions import Revision, current_revision, repair_bulletins
from reports.mail.edition import Edition
from reports.mail.ledger import Ledger
from reports.mail.letter import Letter, compose
from reports.mail.message import Sender, new_message
from reports.mail.smtp import PORTS, Courier, MailError, Receipt, Security, Server

_MOST_BREAKS = 3  # messages in a row that lose the connection, before the server counts as down


def send(
    project: Project, day: date | None = None, *, by_hand: bool = False, resend: bool = False
) -> tuple[int, Outbox]:
    """Send what is owed of a day's bulletin. Returns how many went, and what is left."""
    mail_settings(project)
    with locked(project.home):
        repair_bulletins(project.home)
        revision = _revision(project, day)
        outbox = read_outbox(project, revision, by_hand=by_hand, resend=resend)
        sent = _deliver(project, outbox, by_hand=by_hand)
        return sent, read_outbox(project, revision)


def write_drafts(project: Project, day: date | None, *, resend: bool) -> tuple[list[Path], Outbox]:
    """Write what ``send`` would send now as .eml files, in place of that date's earlier drafts."""
    mail_settings(project)
    revision, sender = _revision(project, day), _sender(project)
    outbox = read_outbox(project, revision, by_hand=True, resend=resend)
    (private := Ledger(project.home).path.parent).mkdir(mode=0o700, exist_ok=True)
    target, names = private / "drafts" / str(revision.issue_date), []
    with scratch(private) as parent:
        (folder := parent / "drafts").mkdir()
        for number, letter in enumerate(project.progress(outbox.letters, "Writing"), start=1):
            names.append(f"{number:04d}-{re.sub(r'[^a-z0-9@.-]', '_', letter.address)[:100]}.eml")
            message = compose(letter, sender, project.now().date())
            (folder / names[-1]).write_bytes(bytes(message))
        publish(folder, target, over_folder=True)
    return [target / name for name in names], outbox


def send_copy(project: Project, day: date | None, address: str) -> None:
    """Send the whole region's bulletin to one address, outside the ledger."""
    try:
        address = plain_address(address)
    except ValueError as error:
        raise InputError(f"{address!r} {error}") from None
    letter = Letter(Edition(_revision(project, day)), address, (), "daily")
    message = compose(letter, _sender(project), project.now().date())
    # Under the usual identifier, a mailbox would drop a second copy or the real bulletin.
    del message["Message-ID"]
    message.set_raw("Message-ID", f"<{uuid.uuid4().hex}@{_sender(project).domain}>")
    state, detail = _send_one(project, address, bytes(message))
    if state != "sent":
        raise MailError(f"The copy for {address} was {state}: {detail}.")


def send_note(project: Project, address: str, subject: str, text: str) -> Receipt:
    message = new_message(_sender(project), address, subject, uuid.uuid4().hex)
    message.set_content(text)
    return _send_one(project, address, bytes(message))


def _deliver(project: Project, outbox: Outbox, *, by_hand: bool) -> int:
    day, number = outbox.revision.issue_date, outbox.revision.number
    record = partial(Ledger(project.home).record, day, number)
    if outbox.quiet:
        record(outbox.quiet, "quiet")
    if not outbox.letters:
        return 0
    sent, breaks, sender = 0, 0, _sender(project)
    with closing(_courier(project)) as courier:
        for letter in project.progress(outbox.letters, "Sending"):
            today, address = project.now().date(), letter.address
            if breaks == _MOST_BREAKS or (today != day and not by_hand):
                break
            message = bytes(compose(letter, sender, today))
            in_doubt = partial(
                record, [address], "unconfirmed", "phytocast stopped while sending it"
            )
            state, detail = courier.deliver(address, message, in_doubt)
            record([address], state, redact(detail))
            sent, breaks = sent + (state == "sent"), 0 if courier.connected else breaks + 1
            if state != "sent":
                log.warning("send: %s for %s: %s", state, address, detail)
    log.info("send: %s revision %d went to %d of %d", day, number, sent, len(outbox.letters))
    return sent


def _revision(project: Project, day: date | None) -> Revision:
    """Only a date that a person names can give anything but today's issued bulletin."""
    wanted = day or project.now().date()
    revision = current_revision(project.home, wanted)
    if revision is None or (day is None and revision.kind != "issued"):
        command = f"phytocast run --date {day}" if day else "phytocast run"
        raise InputError(f"There is no bulletin for {wanted}. Make it with `{command}`.")
    return revision


def _send_one(project: Project, address: str, message: bytes) -> Receipt:
    with closing(_courier(project)) as courier:
        return courier.deliver(address, message)


def _sender(project: Project) -> Sender:
    mail = mail_settings(project)
    name = mail.sender.rpartition("<")[0].strip().strip('"') or project.settings.region.name
    return Sender(name, plain_address(mail.sender), mail.reply_to)


def _courier(project: Project) -> Courier:
    mail, password = mail_settings(project), os.environ.get(PASSWORD_VARIABLE, "")
    if mail.username and not password:
        raise MailError(f"mail.username needs a password. Set {PASSWORD_VARIABLE}.")
    security: Security = mail.security or ("tls" if mail.port == PORTS["tls"] else "starttls")
    port = mail.port or PORTS[security]
    server = Server(
        mail.host, port, security, mail.timeout_s, mail.ca_file, mail.username, password
    )
    return Courier(server, plain_address(mail.sender))
