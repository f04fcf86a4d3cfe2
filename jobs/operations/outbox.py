"""Who is still owed a bulletin, worked out from the recipients, the archive and the ledger."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from data_sources.recipients import Recipient, read_recipients
from forecast.errors import InputError
from jobs.project import Project
from jobs.settings.operations import MailSettings
from reports.archive.revisions import Revision, revisions
from reports.mail import news
from reports.mail.edition import Edition
from reports.mail.ledger import Entry, Ledger
from reports.mail.letter import Letter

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


def mail_settings(project: Project) -> MailSettings:
    if project.settings.mail is None:
        raise InputError(f"{project.path}: [mail] is missing. Add it, with host and sender.")
    return project.settings.mail


def read_outbox(
    project: Project, revision: Revision, *, by_hand: bool = False, resend: bool = False
) -> Outbox:
    """``by_hand`` adds refused addresses, and corrections of figures that leave the advice as it
    was. ``resend`` adds the messages that may have arrived."""
    mail, day, new = mail_settings(project), revision.issue_date, Edition(revision)
    if mail.recipients is None:
        raise InputError(f"{project.path}: mail.recipients is missing. Name the table of readers.")
    recipients, faults = read_recipients(mail.recipients, mail.columns, new.districts)
    editions = {
        (each.issue_date, each.number): Edition(each)
        for back in range(MEMORY.days + 1)
        for each in revisions(project.home, day - timedelta(days=back))
    }
    entries: dict[str, list[Entry]] = defaultdict(list)
    for entry in Ledger(project.home).entries(day - MEMORY, day):
        entries[entry.address].append(entry)
    taken = ("sent",) if resend else ("sent", "unconfirmed")
    timely = day == project.now().date()

    def reason(reader: Recipient, told: Entry | None) -> news.Reason | None:
        if told:
            if (sent := editions.get((day, told.revision))) is None:
                return "correction"
            figures = by_hand and not reader.only_rises
            return news.change(sent, new, reader.districts, figures=figures)
        if not reader.only_rises:
            return "daily"
        own = entries[reader.address]
        seen = [e for e in own if e.issue_date < day and e.state in ("sent", "quiet")]
        before = editions.get((seen[-1].issue_date, seen[-1].revision)) if seen else None
        return news.rise(before, new, reader.districts) if timely else None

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
