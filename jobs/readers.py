"""Who is mailed: the table of recipients, and the addresses in the register of fields."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from data_sources.recipients import Recipient, plain_address, read_recipients
from data_sources.storage import atomic
from data_sources.storage.diary import DiaryStore
from forecast.errors import InputError, some, suggestion
from jobs.fields import field_faults
from jobs.workspace import Workspace
from reports.archive.revisions import Revision
from reports.exports import as_csv
from reports.languages.wording import wordings
from reports.mail.news import ArchivedBulletin, Interests

PRIVATE_PATH = "my"
"""What comes between ``[diary] url`` and a reader's secret."""


@dataclass(frozen=True)
class Reader:
    """One mailbox, and what it is to be told."""

    address: str
    interests: Interests
    only_rises: bool = False
    language: str | None = None


def has_readers(workspace: Workspace) -> bool:
    """Whether the settings name a mail server, and any file that may list readers."""
    mail = workspace.settings.mail
    return bool(mail and (mail.recipients or workspace.settings.fields))


def archived_bulletin(workspace: Workspace, revision: Revision) -> ArchivedBulletin:
    """The archive keeps no address, so its fields are found in the register as it is now."""

    def identify(rows: pd.DataFrame) -> pd.DataFrame:
        try:
            finder = workspace.register()
        except InputError:  # which ``read_readers`` reports
            finder = None
        if finder is None:
            return rows[["field_id"]]
        ids = finder.stored(rows)
        return pd.DataFrame(
            {"field_id": ids, "name": finder.about(ids)["name"].fillna(rows["field"])}
        )

    return ArchivedBulletin(revision, identify)


def read_readers(
    workspace: Workspace, bulletin: ArchivedBulletin
) -> tuple[list[Reader], list[str]]:
    """Each address that wants mail, once; and what is wrong in the files.

    Someone who is only in the register gets daily mail on their fields. A language chosen on a
    reader's own page outranks the one in the table.
    """
    if not has_readers(workspace):
        raise InputError(
            f"{workspace.path}: mail.recipients is missing. Name the table of readers."
        )
    owned, faults = _owned_fields(workspace, bulletin)
    recipients, more = _recipients(workspace, bulletin.districts)
    readers = []
    for recipient in recipients:
        interests = Interests(recipient.districts, owned.pop(recipient.address, frozenset()))
        readers.append(
            Reader(recipient.address, interests, recipient.only_rises, recipient.language)
        )
    readers += [
        Reader(address, Interests(fields=ids, only_fields=True)) for address, ids in owned.items()
    ]
    try:
        accounts = DiaryStore(workspace.home).accounts()
    except InputError as error:
        return readers, [*faults, *more, f"Even those who stopped their mail are sent it: {error}"]
    chosen = {address: each.language for address, each in accounts.items()}
    return [
        replace(reader, language=chosen.get(reader.address) or reader.language)
        for reader in readers
        if not (reader.address in accounts and accounts[reader.address].stopped)
    ], faults + more


def readers_languages(workspace: Workspace) -> dict[str, str]:
    """By address, the language of each reader who has their own. Sending reports any faults."""
    found: dict[str, str | None] = {}
    with suppress(InputError, OSError):
        found |= {each.address: each.language for each in _recipients(workspace, ())[0]}
    with suppress(InputError):
        accounts = DiaryStore(workspace.home).accounts()
        found |= {address: each.language for address, each in accounts.items() if each.language}
    return {address: language for address, language in found.items() if language}


def links(workspace: Workspace, addresses: Collection[str]) -> dict[str, str]:
    """The address of each reader's private page; none without ``[diary] url``."""
    if not ((url := workspace.settings.diary.url) and addresses):
        return {}
    secrets = DiaryStore(workspace.home).secrets(addresses)
    return {address: f"{url}/{PRIVATE_PATH}/{secret}" for address, secret in secrets.items()}


def write_links(workspace: Workspace, out: Path | None, revoke: Collection[str] = ()) -> list[str]:
    """Replace the links of the addresses in ``revoke``, and list every reader's in a file.

    Returns what is wrong in the files of readers.
    """
    if workspace.settings.diary.url is None:
        raise InputError(f"{workspace.path}: diary.url is missing. Give the address of `serve`.")
    if out:
        workspace.require_writable(out)
        if out.resolve().is_relative_to((workspace.home / "web").resolve()):
            raise InputError(f"{out} would be published with the site. Save it elsewhere.")
    recipients, faults = _recipients(workspace, list(workspace.region.districts["name"]))
    finder, store = workspace.register(), DiaryStore(workspace.home)
    addresses = [each.address for each in recipients] + list(finder.owners if finder else ())
    found = links(workspace, addresses)
    for text in revoke:
        try:
            address = plain_address(text)
        except ValueError as error:
            raise InputError(f"{text!r} {error}") from None
        if not store.revoke(address):
            raise InputError(f"{address} has no link. {suggestion(address, found)}")
    if out:
        table = pd.DataFrame(links(workspace, addresses).items(), columns=["email", "url"])
        with atomic(out) as draft:
            draft.touch(mode=0o600)
            draft.write_text(as_csv(table), encoding="utf-8")
    return faults


def _recipients(
    workspace: Workspace, districts: Collection[str]
) -> tuple[list[Recipient], list[str]]:
    if (mail := workspace.settings.mail) is None or mail.recipients is None:
        return [], []
    says = wordings(workspace.path.parent)
    languages = {code: (say.name, say.locale.english_name or code) for code, say in says.items()}
    return read_recipients(mail.recipients, mail.columns, districts, mail.layout, languages)


def _owned_fields(
    workspace: Workspace, bulletin: ArchivedBulletin
) -> tuple[dict[str, frozenset[str]], list[str]]:
    """By address, the ids of the fields that were forecast; and what is wrong in the register."""
    try:
        finder = workspace.register()
    except InputError as error:
        return {}, [f"No grower is mailed their fields: {error}"]
    if finder is None:
        return {}, []
    register, forecast = finder.register, bulletin.fields.drop_duplicates("field_id")
    pairs = register[["field_id", "emails"]].explode("emails").dropna(subset="emails")
    pairs = pairs[pairs["field_id"].isin(forecast["field_id"])]
    owned = {
        address: frozenset(ids) for address, ids in pairs.groupby("emails", sort=False)["field_id"]
    }
    faults = field_faults(register, "mail_note", "No mail for")
    added = register["emails"].map(bool) & ~register["field_id"].isin(forecast["field_id"])
    if added.any() and bulletin.revision.issue_date == workspace.now().date():
        faults.append(
            f"No mail for {some([repr(name) for name in register['field'][added]], 20)}: added or "
            "moved since today's run. Run `phytocast run` again."
        )
    return owned, faults
