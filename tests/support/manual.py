"""The manual's pages, and the examples on them."""

import re
import shlex
from glob import glob
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name, kind=r"\w+"):
    """Each fenced block's kind and text."""
    return re.findall(rf"^```({kind})\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def commands(text):
    """The arguments of each phytocast command, with patterns expanded when it is reached."""
    for line in text.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "phytocast":
            yield [name for word in words for name in sorted(glob(word)) or [word]]  # noqa: PTH207


def shown(name):
    return commands("".join(text for _, text in blocks(name, "sh")))
