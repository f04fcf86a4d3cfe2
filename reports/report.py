"""The one report of a fitted model, as Markdown or as a PDF, and the words of its verdict."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from data_sources.storage import publish, scratch
from forecast.arrays import percent
from forecast.learning.scores import DECLINED, AmountScores, AnyScores, Estimate, Scores
from reports import palette
from reports.drawing import save_figure
from reports.typesetting import typeset


@dataclass
class Report:
    """Paragraphs, tables and figures, in order. ``banner`` heads every page."""

    title: str
    banner: str = ""
    blocks: list[dict[str, Any]] = field(default_factory=list)
    figures: list[Figure | Path] = field(default_factory=list)

    def heading(self, text: str) -> None:
        self.blocks.append({"heading": text})

    def say(self, *sentences: str, small: bool = False) -> None:
        """A paragraph of the sentences that are not empty. A ``small`` one is a footnote."""
        if text := " ".join(filter(None, sentences)):
            self.blocks.append({"text": text, "small": small})

    def bullets(self, lines: Iterable[str]) -> None:
        if lines := list(lines):
            self.blocks.append({"bullets": lines})

    def table(
        self, header: Sequence[object], rows: Iterable[Sequence[object]], bold: Iterable[int] = ()
    ) -> None:
        """The PDF sets the rows numbered in ``bold`` so. Floats get three decimals."""
        cells = [[_cell(value) for value in row] for row in [header, *rows]]
        self.blocks.append({"table": cells, "bold": [int(row) + 1 for row in bold]})

    def figure(self, figure: Figure | Path) -> None:
        """A figure, or a PNG or SVG file, which appears in the PDF only."""
        suffix = figure.suffix if isinstance(figure, Path) else ".png"
        self.blocks.append({"figure": f"{len(self.figures)}{suffix}"})
        self.figures.append(figure)

    def verdict(self, scores: AnyScores, noun: str) -> None:
        """The verdict on skill, where no reader can miss it. ``noun`` names the rows scored."""
        fill = palette.RISK["too_early" if scores.skilful else "high"]
        self.blocks.append({"verdict": verdict(scores, noun), "fill": fill._asdict()})

    def confusion(self, scores: Scores, noun: str) -> None:
        """Each class's scores, and the confusion matrix."""
        found = scores.confusion
        assert found is not None
        by_class = (
            found.sizes,
            found.producers_accuracy,
            found.users_accuracy,
            found.f1,
            found.specificity,
        )
        real = [code for code, name in enumerate(found.classes) if name != DECLINED]
        self.table(
            [
                "Class",
                noun.capitalize(),
                "Producer's accuracy",
                "User's accuracy",
                "F1",
                "Specificity",
            ],
            [[found.classes[code], *(score[code] for score in by_class)] for code in real],
        )
        self.say("Confusion matrix; rows are the reference, columns the prediction:")
        self.table(
            ["Reference", *found.classes],
            [[found.classes[code], *found.counts[code]] for code in real],
        )

    def text(self) -> str:
        """As Markdown that also reads as plain text. Users' words cannot act as markup."""
        parts = [f"# {_escaped(self.title)}", _escaped(self.banner), *map(_markdown, self.blocks)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def write_pdf(self, path: Path) -> None:
        with scratch(path.parent) as work:
            for number, figure in enumerate(self.figures):
                if isinstance(figure, Path):
                    shutil.copyfile(figure, work / f"{number}{figure.suffix}")
                else:
                    save_figure(figure, work / f"{number}.png", dpi=200)
            content = {"title": self.title, "banner": self.banner, "blocks": self.blocks}
            typeset(files(__package__) / "report.typ", content, work, work / "report.pdf")
            publish(work / "report.pdf", path)


def interval(estimate: Estimate) -> str:
    """A score, then its interval in brackets."""
    return f"{estimate.value:.3f} ({estimate.low:.2f} to {estimate.high:.2f})"


def verdict(scores: AnyScores, noun: str) -> str:
    """Whether a model has shown skill, in a sentence or two."""
    if isinstance(scores, AmountScores):
        if not scores.skilful:
            return _no_skill(scores, noun, "R²") + " Do not act on it."
        return (
            f"The model explains {percent(scores.r2.value)} of the variation in {scores.rows} "
            f"held-out {noun}. Its typical error (RMSE) is {scores.rmse.value:.3g}."
        )
    rows, found = f"{scores.rows} held-out {noun}", scores.confusion
    if found and np.count_nonzero(found.sizes) == 1:
        return f"All {rows} are of one class, so skill cannot be judged."
    if not scores.skilful and found is None:
        return _no_skill(scores, noun, "Brier skill")
    if not scores.skilful:
        name = "Weighted kappa" if scores.weighted_kappa else "Kappa"
        return _no_skill(scores, noun, name) + " Do not act on it."
    if found is None:
        return f"The model shows skill on {rows}. Brier skill is {interval(scores.skill)}."
    return (
        f"The model graded {percent(scores.accuracy.value)} of {rows} correctly; always answering "
        f"{found.classes[found.sizes.argmax()]} would score "
        f"{percent(found.sizes.max() / scores.rows)}."
    )


def _no_skill(scores: AnyScores, noun: str, name: str) -> str:
    luck = f", but with {scores.groups} groups that may be luck" * (scores.skill.low > 0)
    return (
        f"No skill was shown: on {scores.rows} held-out {noun}, the model may be no better than "
        f"chance. {name} is {interval(scores.skill)}{luck}."
    )


def missed_classes(scores: AnyScores, noun: str) -> list[str]:
    """Overall accuracy can hide a class that is mostly missed."""
    if isinstance(scores, AmountScores):
        return []
    assert scores.confusion is not None
    recalls = zip(scores.confusion.classes, scores.confusion.producers_accuracy, strict=True)
    return [
        f"The model misses most {name!r} {noun}: it found {percent(recall)}."
        for name, recall in recalls
        if recall < 0.5
    ]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.1e}" if 0 < value < 1e-3 else f"{value:.3f}"
    return str(value)


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<>`*\[\]])", r"\\\1", " ".join(text.split()))


def _markdown(block: dict[str, Any]) -> str:
    if "table" in block:
        rows = [[_escaped(cell) for cell in row] for row in block["table"]]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
    if "bullets" in block:
        return "\n".join(f"- {_escaped(line)}" for line in block["bullets"])
    forms = {"heading": "## {}", "verdict": "**{}**", "text": "{}"}
    return "".join(form.format(_escaped(block[key])) for key, form in forms.items() if key in block)
