"""Work out who is still owed a bulletin, and email it at most once to each."""

import os
import re
import uuid
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from data_sources.recipients import Recipient, plain_address, read_recipients
from data_sources.storage import locked, publish, scratch
from forecast.errors import InputError
from jobs.operations.logs import log, redact
from jobs.settings.sections import PASSWORD_VARIABLE, MailSettings
from jobs.workspace import Workspace
from reports.archive.revisions import Revision, current_revision, repair_bulletins, revisions
from reports.mail.delivery import (
    PORTS,
    Entry,
    Ledger,
    MailError,
    Receipt,
    Security,
    Server,
    SmtpConnection,
)
from reports.mail.letter import (
    ArchivedBulletin,
    Letter,
    Reason,
    Sender,
    change,
    compose,
    new_message,
    rise,
)

_MOST_BREAKS = 3  # messages in a row that lose the connection, before the server counts as down

MEMORY = timedelta(days=7)
"""How long a warning counts as known to someone who wants only rises."""


@dataclass
class Outbox:
    """``quiet`` lists readers for whom there is no news, where the ledger does not yet say so.
    ``stuck`` holds what is not tried again unless a person asks."""

    revision: Revision
    faults: list[str]
    letters: list[Letter] = field(default_factory=list)
    quiet: list[str] = field(default_factory=list)
    stuck: list[Entry] = field(default_factory=list)
    deferred: list[Entry] = field(default_factory=list)
    served: int = 0

    @property
    def problems(self) -> list[str]:
        """What only a person can put right."""
        day, problems = self.revision.issue_date, list(self.faults)
        for entry in self.stuck:
            if entry.state == "refused":
                problems.append(
                    f"The bulletin of {day} was refused for {entry.address}: {entry.detail}. "
                    "Correct or remove the address, then run `phytocast send`."
                )
            else:
                problems.append(
                    f"The bulletin of {day} may or may not have reached {entry.address}: "
                    f"{entry.detail}. Check the mail server's log; `phytocast send "
                    "--resend-unconfirmed` sends it again."
                )
        return problems

    @property
    def unsent(self) -> str:
        count = len(self.letters)
        text = f"The bulletin of {self.revision.issue_date} is unsent for {count} of its readers."
        if self.deferred:
            text += f" For {self.deferred[0].address}: {self.deferred[0].detail}."
        return text


def send(
    workspace: Workspace, day: date | None = None, *, by_hand: bool = False, resend: bool = False
) -> tuple[int, Outbox]:
    """Send what is owed of a day's bulletin. Returns how many went, and what is left."""
    mail_settings(workspace)
    with locked(workspace.home):
        repair_bulletins(workspace.home)
        revision = _revision(workspace, day)
        outbox = read_outbox(workspace, revision, by_hand=by_hand, resend=resend)
        sent = _deliver(workspace, outbox, by_hand=by_hand)
        return sent, read_outbox(workspace, revision)


def write_drafts(
    workspace: Workspace, day: date | None, *, resend: bool
) -> tuple[list[Path], Outbox]:
    """Write what ``send`` would send now as .eml files, in place of that date's earlier drafts."""
    mail_settings(workspace)
    revision, sender = _revision(workspace, day), _sender(workspace)
    outbox = read_outbox(workspace, revision, by_hand=True, resend=resend)
    (private := Ledger(workspace.home).path.parent).mkdir(mode=0o700, exist_ok=True)
    target, names = private / "drafts" / str(revision.issue_date), []
    with scratch(private) as parent:
        (folder := parent / "drafts").mkdir()
        for number, letter in enumerate(workspace.progress(outbox.letters, "Writing"), start=1):
            names.append(f"{number:04d}-{re.sub(r'[^a-z0-9@.-]', '_', letter.address)[:100]}.eml")
            message = compose(letter, sender, workspace.now().date())
            (folder / names[-1]).write_bytes(bytes(message))
        publish(folder, target, over_folder=True)
    return [target / name for name in names], outbox


def send_copy(workspace: Workspace, day: date | None, address: str) -> None:
    """Send the whole region's bulletin to one address, outside the ledger."""
    try:
        address = plain_address(address)
    except ValueError as error:
        raise InputError(f"{address!r} {error}") from None
    letter = Letter(ArchivedBulletin(_revision(workspace, day)), address, (), "daily")
    message = compose(letter, _sender(workspace), workspace.now().date())
    # Under the usual identifier, a mailbox would drop a second copy or the real bulletin.
    del message["Message-ID"]
    message.set_raw("Message-ID", f"<{uuid.uuid4().hex}@{_sender(workspace).domain}>")
    state, detail = _send_one(workspace, address, bytes(message))
    if state != "sent":
        raise MailError(f"The copy for {address} was {state}: {detail}.")


def send_note(workspace: Workspace, address: str, subject: str, text: str) -> Receipt:
    message = new_message(_sender(workspace), address, subject, uuid.uuid4().hex)
    message.set_content(text)
    return _send_one(workspace, address, bytes(message))


def _deliver(workspace: Workspace, outbox: Outbox, *, by_hand: bool) -> int:
    day, number = outbox.revision.issue_date, outbox.revision.number
    record = partial(Ledger(workspace.home).record, day, number)
    if outbox.quiet:
        record(outbox.quiet, "quiet")
    if not outbox.letters:
        return 0
    sent, breaks, sender = 0, 0, _sender(workspace)
    with closing(_connection(workspace)) as connection:
        for letter in workspace.progress(outbox.letters, "Sending"):
            today, address = workspace.now().date(), letter.address
            if breaks == _MOST_BREAKS or (today != day and not by_hand):
                break
            message = bytes(compose(letter, sender, today))
            in_doubt = partial(
                record, [address], "unconfirmed", "phytocast stopped while sending it"
            )
            state, detail = connection.deliver(address, message, in_doubt)
            record([address], state, redact(detail))
            sent, breaks = sent + (state == "sent"), 0 if connection.connected else breaks + 1
            if state != "sent":
                log.warning("send: %s for %s: %s", state, address, detail)
    log.info("send: %s revision %d went to %d of %d", day, number, sent, len(outbox.letters))
    return sent


def _revision(workspace: Workspace, day: date | None) -> Revision:
    """Only a date that a person names can give anything but today's issued bulletin."""
    wanted = day or workspace.now().date()
    revision = current_revision(workspace.home, wanted)
    if revision is None or (day is None and revision.kind != "issued"):
        command = f"phytocast run --date {day}" if day else "phytocast run"
        raise InputError(f"There is no bulletin for {wanted}. Make it with `{command}`.")
    return revision


def _send_one(workspace: Workspace, address: str, message: bytes) -> Receipt:
    with closing(_connection(workspace)) as connection:
        return connection.deliver(address, message)


def _sender(workspace: Workspace) -> Sender:
    mail = mail_settings(workspace)
    name = mail.sender.rpartition("<")[0].strip().strip('"') or workspace.settings.region.name
    return Sender(name, plain_address(mail.sender), mail.reply_to)


def _connection(workspace: Workspace) -> SmtpConnection:
    mail, password = mail_settings(workspace), os.environ.get(PASSWORD_VARIABLE, "")
    if mail.username and not password:
        raise MailError(f"mail.username needs a password. Set {PASSWORD_VARIABLE}.")
    security: Security = mail.security or ("tls" if mail.port == PORTS["tls"] else "starttls")
    port = mail.port or PORTS[security]
    server = Server(
        mail.host, port, security, mail.timeout_s, mail.ca_file, mail.username, password
    )
    return SmtpConnection(server, plain_address(mail.sender))


def mail_settings(workspace: Workspace) -> MailSettings:
    if workspace.settings.mail is None:
        raise InputError(f"{workspace.path}: [mail] is missing. Add it, with host and sender.")
    return workspace.settings.mail


def read_outbox(
    workspace: Workspace, revision: Revision, *, by_hand: bool = False, resend: bool = False
) -> Outbox:
    """``by_hand`` adds refused addresses, and corrections of figures that leave the advice as it
    was. ``resend`` adds the messages that may have arrived."""
    mail, day, new = mail_settings(workspace), revision.issue_date, ArchivedBulletin(revision)
    if mail.recipients is None:
        raise InputError(
            f"{workspace.path}: mail.recipients is missing. Name the table of readers."
        )
    recipients, faults = read_recipients(mail.recipients, mail.columns, new.districts, mail.layout)
    bulletins = {
        (each.issue_date, each.number): ArchivedBulletin(each)
        for back in range(MEMORY.days + 1)
        for each in revisions(workspace.home, day - timedelta(days=back))
    }
    entries: dict[str, list[Entry]] = defaultdict(list)
    for entry in Ledger(workspace.home).entries(day - MEMORY, day):
        entries[entry.address].append(entry)
    taken = ("sent",) if resend else ("sent", "unconfirmed")
    timely = day == workspace.now().date()

    def reason(reader: Recipient, told: Entry | None) -> Reason | None:
        if told:
            if (sent := bulletins.get((day, told.revision))) is None:
                return "correction"
            figures = by_hand and not reader.only_rises
            return change(sent, new, reader.districts, figures=figures)
        if not reader.only_rises:
            return "daily"
        own = entries[reader.address]
        seen = [e for e in own if e.issue_date < day and e.state in ("sent", "quiet")]
        before = bulletins.get((seen[-1].issue_date, seen[-1].revision)) if seen else None
        return rise(before, new, reader.districts) if timely else None

    outbox = Outbox(revision, faults)
    for reader in recipients:
        own = [entry for entry in entries[reader.address] if entry.issue_date == day]
        this = next((entry for entry in own if entry.revision == revision.number), None)
        told = next((entry for entry in reversed(own) if entry.state in taken), None)
        if this and this.state in taken:
            told = this
        why = reason(reader, told)
        if why and this and this.state == "refused" and not by_hand:
            outbox.stuck.append(this)
        elif why:
            outbox.letters.append(Letter(new, reader.address, reader.districts, why))
            if this and this.state == "deferred":
                outbox.deferred.append(this)
        elif told and told.state == "unconfirmed":
            outbox.stuck.append(told)
        else:
            outbox.served += 1
            if timely and not told and not this:
                outbox.quiet.append(reader.address)
    # A message that trips the server up must not keep the others waiting.
    tried = {entry.address for entry in outbox.deferred}
    outbox.letters.sort(key=lambda letter: letter.address in tried)
    return outbox
