"""Keep the web pages, and the packs that speed up reading, level with the archive."""

from pathlib import Path

from filelock import FileLock

from data_sources.storage import sweep
from forecast.errors import InputError
from reports.archive.periods import pack_periods, packs_folder
from reports.web.site import write_site

_MARK = ".phytocast"


def refresh_pages(home: Path) -> Path:
    """Returns the site's folder. Call it after a run or `verify`, with or without the home's lock:
    it only reads the revisions, and waits for any other refresh."""
    site = home / "web"
    site.mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".web.lock"):
        if any(site.iterdir()) and not (site / _MARK).exists():
            raise InputError(f"{site} holds files that phytocast did not write. Move them.")
        if not (site / _MARK).exists():
            (site / _MARK).touch()
        for folder in (site, site / "data", site / "bulletins", packs_folder(home)):
            sweep(folder)
        write_site(home, site)
        pack_periods(home)
    return site


def keep_level(home: Path) -> None:
    """After the archive grows: the packs, and the pages too once someone has asked for them."""
    if (home / "web" / _MARK).exists():
        refresh_pages(home)
    else:
        with FileLock(home / ".web.lock"):
            pack_periods(home)
