"""Work out who is still owed a bulletin, and email it at most once to each."""

import os
import re
import uuid
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from data_sources.recipients import plain_address
from data_sources.storage import DamagedError, locked, publish, scratch
from forecast.errors import InputError
from jobs.clock import require_sound_clock
from jobs.operations.logs import log, redact
from jobs.readers import Reader, archived_bulletin, links, read_readers
from jobs.settings.sections import OAUTH_VARIABLES, PASSWORD_VARIABLE, MailSettings
from jobs.workspace import Workspace
from reports.archive.revisions import Revision, current_revision, repair_bulletins, revisions
from reports.languages.wording import wordings
from reports.mail.delivery import PORTS, MailError, Receipt, Security, Server, SmtpConnection
from reports.mail.ledger import Entry, Ledger
from reports.mail.letter import Letter, Sender, compose, new_message
from reports.mail.news import (
    Advice,
    ArchivedBulletin,
    Interests,
    Reason,
    Topic,
    Turn,
    change,
    rise,
    turns,
)
from reports.mail.oauth import Tokens

_MOST_BREAKS = 3  # messages in a row that lose the connection, before the server counts as down

MEMORY = timedelta(days=7)
"""How long a warning counts as known to someone who wants only rises."""


@dataclass
class Outbox:
    """``quiet`` lists readers for whom there is no news, where the ledger does not yet say so.
    ``stuck`` holds what is not tried again unless a person asks, and ``unknown`` counts the
    readers who may have had it before the ledger was lost."""

    revision: Revision
    faults: list[str]
    letters: list[Letter] = field(default_factory=list)
    quiet: dict[str, str] = field(default_factory=dict)
    stuck: list[Entry] = field(default_factory=list)
    deferred: list[Entry] = field(default_factory=list)
    served: int = 0
    unknown: int = 0

    @property
    def problems(self) -> list[str]:
        """What only a person can put right."""
        day, problems = self.revision.issue_date, list(self.faults)
        if self.unknown:
            problems.append(
                f"The ledger no longer says whether the bulletin of {day} reached {self.unknown} "
                "of its readers, so it is not sent to them. Check the mail server's log; "
                "`phytocast send --resend-unconfirmed` sends it. Later bulletins go out as usual."
            )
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
        if day is None:
            require_sound_clock(workspace)
        repair_bulletins(workspace.home)
        Ledger(workspace.home).recover(workspace.now().date())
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
    letters = _with_links(workspace, outbox.letters)
    target, names = private / "drafts" / str(revision.issue_date), []
    with scratch(private) as parent:
        (folder := parent / "drafts").mkdir()
        for number, letter in enumerate(workspace.progress(letters, "Writing"), start=1):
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
    bulletin = ArchivedBulletin(_revision(workspace, day))
    say = bulletin.wording(wordings(workspace.path.parent))
    letter = Letter(bulletin, address, Interests(), "daily", say)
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


def rehearse(workspace: Workspace, timeout_s: float) -> str:
    """Log in and address a message to the operator, but send nothing. Says what was tried."""
    operator = mail_settings(workspace).operators[0]
    with closing(_connection(workspace, timeout_s)) as connection:
        if refusal := connection.rehearse(operator):
            raise MailError(f"A message to {operator} would be {refusal.state}: {refusal.detail}.")
    return f"it would take a message from {connection.sender} to {operator}; none was sent"


def _deliver(workspace: Workspace, outbox: Outbox, *, by_hand: bool) -> int:
    day, number = outbox.revision.issue_date, outbox.revision.number
    ledger = Ledger(workspace.home)
    record = partial(ledger.record, day, number)
    if outbox.quiet:
        record(outbox.quiet, "quiet")
    if not outbox.letters:
        return 0
    sent, breaks, sender = 0, 0, _sender(workspace)
    letters = _with_links(workspace, outbox.letters)
    earlier = ledger.entries(day, day)
    resent = {entry.address for entry in earlier if entry.state == "unconfirmed"}
    unwanted: dict[str, tuple[str, Receipt]] = {}
    with closing(_connection(workspace)) as connection:
        for done, letter in enumerate(workspace.progress(letters, "Sending")):
            today, address = workspace.now().date(), letter.address
            if breaks == _MOST_BREAKS or (today != day and not by_hand):
                break
            message = bytes(compose(letter, sender, today))
            reader = {address: letter.interests.as_text()}
            in_doubt = partial(record, reader, "unconfirmed", "phytocast stopped while sending it")
            state, detail = receipt = connection.deliver(address, message, in_doubt)
            if receipt.senders_fault:
                # Whoever is being sent it again may have it already, and stays in doubt.
                rest = [letter, *(e for e in outbox.letters[done + 1 :] if e.address not in resent)]
                why = redact(_senders_fault(sender, receipt))
                record({each.address: each.interests.as_text() for each in rest}, "deferred", why)
                log.warning("send: %s", why)
                break
            record(reader, state, redact(detail))
            if state == "refused" and not receipt.of_the_address:
                unwanted[address] = letter.interests.as_text(), receipt
            sent, breaks = sent + (state == "sent"), 0 if connection.connected else breaks + 1
            if state != "sent":
                log.warning("send: %s for %s: %s", state, address, detail)
    if len(unwanted) > 1 and not (sent or any(entry.state == "sent" for entry in earlier)):
        # In whatever words, the server takes nothing from this sender.
        for address, (interests, receipt) in unwanted.items():
            record({address: interests}, "deferred", redact(_senders_fault(sender, receipt)))
    log.info("send: %s revision %d went to %d of %d", day, number, sent, len(outbox.letters))
    return sent


def _senders_fault(sender: Sender, receipt: Receipt) -> str:
    if receipt.quota_spent:
        return f"the sender's quota is spent: {receipt.detail}"
    return (
        f"the server refuses the sender {sender.address}: {receipt.detail}. Check that its mailbox "
        "has room, and that username under [mail] may send as it"
    )


def _with_links(workspace: Workspace, letters: list[Letter]) -> list[Letter]:
    """A diary that cannot be opened must not keep the advice from anyone."""
    try:
        found = links(workspace, [letter.address for letter in letters])
    except InputError as error:
        log.warning("send: the messages go without their links: %s", error)
        return letters
    return [replace(letter, link=found.get(letter.address)) for letter in letters]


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


def _connection(workspace: Workspace, timeout_s: float | None = None) -> SmtpConnection:
    mail, password = mail_settings(workspace), os.environ.get(PASSWORD_VARIABLE, "")
    timeout_s, tokens = min(timeout_s or mail.timeout_s, mail.timeout_s), None
    if oauth := mail.oauth:
        secret, refresh = (os.environ.get(name, "") for name in OAUTH_VARIABLES.values())
        if not (secret or refresh):
            names = " or ".join(OAUTH_VARIABLES.values())
            raise MailError(f"[mail.oauth] needs a secret. Set {names}, or both.")
        kept = workspace.home / "mail" / "oauth.json"
        tokens = Tokens(
            oauth.token_url, oauth.client_id, oauth.scope, timeout_s, kept, secret, refresh
        )
    elif mail.username and not password:
        raise MailError(f"mail.username needs a password. Set {PASSWORD_VARIABLE}.")
    security: Security = mail.security or ("tls" if mail.port == PORTS["tls"] else "starttls")
    port, login = mail.port or PORTS[security], (mail.username, password, tokens)
    server = Server(mail.host, port, security, timeout_s, mail.ca_file, *login)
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
    day, new = revision.issue_date, archived_bulletin(workspace, revision)
    readers, faults = read_readers(workspace, new)
    bulletins = {
        (each.issue_date, each.number): archived_bulletin(workspace, each)
        for back in range(MEMORY.days + 1)
        for each in revisions(workspace.home, day - timedelta(days=back))
    }
    entries: dict[str, list[Entry]] = defaultdict(list)
    ledger, today = Ledger(workspace.home), workspace.now().date()
    lost = day <= (ledger.lost_until(today) or date.min)
    if ledger.damaged or ledger.found_damaged_on() == today:
        faults.append(f"{ledger.path} was damaged or lost, and a new one takes its place.")
    for entry in ledger.entries(day - MEMORY, day):
        entries[entry.address].append(entry)
    taken = ("sent",) if resend else ("sent", "unconfirmed")
    timely = day == today

    def known(reader: Reader, entry: Entry | None) -> dict[Topic, Advice]:
        """What a bulletin told a reader, of the districts and fields that they followed then."""
        if entry is None or (bulletin := bulletins.get((entry.issue_date, entry.revision))) is None:
            return {}
        try:
            then = Interests.from_text(entry.interests or reader.interests.as_text())
            return bulletin.advice(bulletin.as_followed_then(then))
        except DamagedError:  # a warning told twice does less harm than one left out
            return {}

    def last_told(reader: Reader, told: Entry | None) -> dict[Topic, Advice]:
        earlier = [entry for entry in entries[reader.address] if entry.issue_date < day]
        seen = [entry for entry in earlier if entry.state in ("sent", "quiet")]
        return known(reader, told or (seen[-1] if seen else None))

    def reason(reader: Reader, told: Entry | None) -> Reason | None:
        if told:
            if (sent := bulletins.get((day, told.revision))) is None:
                return "correction"
            figures = by_hand and not reader.only_rises
            try:
                why = change(sent, new, reader.interests, figures=figures) if sent != new else None
            except DamagedError:  # what they were told is unknown
                return "correction"
            if why or not reader.only_rises:
                return why
        elif not reader.only_rises:
            return "daily"
        return rise(last_told(reader, told), new.advice(reader.interests)) if timely else None

    outbox, says = Outbox(revision, faults), wordings(workspace.path.parent)
    for reader in readers:
        their_entries = [entry for entry in entries[reader.address] if entry.issue_date == day]
        this = next((entry for entry in their_entries if entry.revision == revision.number), None)
        told = next((entry for entry in reversed(their_entries) if entry.state in taken), None)
        if this and this.state in taken:
            told = this
        if lost and not their_entries and not resend:
            outbox.unknown += 1
            continue
        why, interests = reason(reader, told), reader.interests
        turned: tuple[Turn, ...] = ()
        if timely and (interests.fields or interests.districts) and (why or not told):
            turned = turns(last_told(reader, told), new.advice(interests), interests)
        why = why or ("turned" if turned else None)
        if why and this and this.state == "refused" and not by_hand:
            outbox.stuck.append(this)
        elif why:
            say = new.wording(says, reader.language)
            outbox.letters.append(Letter(new, reader.address, interests, why, say, turned))
            if this and this.state == "deferred":
                outbox.deferred.append(this)
        elif told and told.state == "unconfirmed":
            outbox.stuck.append(told)
        else:
            outbox.served += 1
            if timely and not told and not this:
                outbox.quiet[reader.address] = reader.interests.as_text()
    # A message that trips the server up must not keep the others waiting.
    tried = {entry.address for entry in outbox.deferred}
    outbox.letters.sort(key=lambda letter: letter.address in tried)
    return outbox
