"""The languages of a region: ours, and any that have a file beside its settings."""

from pathlib import Path
from typing import TYPE_CHECKING

from data_sources.storage import atomic
from forecast.errors import InputError
from reports.languages.catalogue import available, catalogue, locale_of, starter, users_file
from reports.languages.wording import Wording

if TYPE_CHECKING:
    from jobs.workspace import Workspace


def region_wording(workspace: "Workspace") -> Wording:
    return Wording(workspace.settings.region.language, workspace.path.parent)


def start_language(folder: Path, code: str) -> Path:
    """Write the file to translate for the language with this ``code``, and return its path."""
    locale = locale_of(code.replace("_", "-"))
    language = "-".join(filter(None, [locale.language, locale.script, locale.territory]))
    if (path := users_file(folder, language)).exists():
        raise InputError(f"{path} exists already. `phytocast check` lists what it lacks.")
    with atomic(path) as draft:
        draft.write_text(starter(language), encoding="utf-8")
    return path


def language_faults(workspace: "Workspace") -> list[str]:
    """What is wrong or lacking in the user's files of languages."""
    folder = workspace.path.parent
    faults: list[str] = []
    for language in available(folder):
        try:
            faults += catalogue(language, folder).faults
        except InputError as error:
            faults.append(str(error))
    return faults
