"""A plain report of paragraphs, tables and figures, as Markdown or as a PDF."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from reports import markdown
from reports.typeset import typeset


@dataclass
class Report:
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    def heading(self, text: str) -> None:
        self.blocks.append({"heading": text})

    def say(self, *sentences: str) -> None:
        if text := " ".join(filter(None, sentences)):
            self.blocks.append({"text": text})

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.blocks.append({"table": [list(map(str, row)) for row in [header, *rows]]})

    def figure(self, figure: Figure) -> None:
        """Figures appear in the PDF only."""
        self.blocks.append({"figure": f"{len(self.figures)}.png"})
        self.figures.append(figure)

    def text(self) -> str:
        parts = [f"# {self.title}"]
        for block in self.blocks:
            if "table" in block:
                parts.append(markdown.table(block["table"]))
            elif "figure" not in block:
                parts.append(block.get("text") or f"## {block['heading']}")
        return "\n\n".join(parts) + "\n"

    def write_pdf(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=path.parent) as work:
            for number, figure in enumerate(self.figures):
                figure.savefig(Path(work) / f"{number}.png", dpi=200)
            content = {"title": self.title, "blocks": self.blocks}
            typeset(files(__package__) / "report.typ", content, Path(work), path)
