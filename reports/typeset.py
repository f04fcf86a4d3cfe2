"""PDFs through Typst. Text reaches a template as JSON, so none of it can act as markup."""

import json
from collections.abc import Mapping
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import typst

from reports.fonts import BUNDLED, fonts_for


def typeset(template: Traversable, content: Mapping[str, Any], work: Path, pdf: Path) -> None:
    """The template reads ``content.json``, with ``fonts`` added, and any images in ``work``."""
    fonts = fonts_for(json.dumps(content, ensure_ascii=False))
    (work / "content.json").write_text(json.dumps({**content, "fonts": list(fonts)}))
    (work / "main.typ").write_bytes(template.read_bytes())
    folders = sorted({BUNDLED, *(Path(file).parent for file in fonts.values())})
    # Typst's own writing would not report a full disk as an OSError.
    pdf.write_bytes(typst.compile(work / "main.typ", font_paths=folders, ignore_system_fonts=True))
