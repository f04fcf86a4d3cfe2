"""A picture in the bulletin: shapes as SVG, and words that ``pictures.typ`` sets over them.

Lengths are points, from the top left. No user's text enters the SVG.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from reports.languages.facts import Text
from reports.languages.wording import Wording
from reports.outlines import hatch_strokes
from reports.palette import INK, Fill
from reports.typesetting import typeset

SWATCH = 18, 11
"""The width and height of an entry's drawing in the legend."""

_HATCH = "#7d8591"


@dataclass(frozen=True)
class Label:
    """``across`` and ``down`` say which point of the text lies at ``x`` and ``y``."""

    text: Text
    x: float
    y: float
    size: float = 7.5
    across: Literal["left", "center", "right"] = "center"
    down: Literal["top", "horizon", "bottom"] = "horizon"


@dataclass
class Picture:
    """What to draw, in a frame of some ``width`` and ``height``.

    Attributes
    ----------
    shapes
        SVG elements, the lowest first.
    names
        Labels with a halo. Each in turn is left out if it would cover an earlier one, or one of
        the boxes to ``keep_clear``: left, top, right and bottom.
    legend
        The SVG elements of each entry, and its words.
    """

    width: float
    height: float
    legend_at: Literal["right", "bottom"]
    shapes: list[str] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    names: list[Label] = field(default_factory=list)
    keep_clear: list[list[float]] = field(default_factory=list)
    legend: list[tuple[str, Text]] = field(default_factory=list)

    @property
    def content(self) -> dict[str, Any]:
        """As the template reads it, once its facts are in words."""
        return {
            "width": self.width,
            "height": self.height,
            "svg": _svg(self.width, self.height, self.shapes),
            "labels": [vars(label) for label in self.labels],
            "names": [vars(name) for name in self.names],
            "keep_clear": self.keep_clear,
            "legend_at": self.legend_at,
            "legend": [[_svg(*SWATCH, [shapes]), words] for shapes, words in self.legend],
        }

    def png(self, say: Wording) -> bytes:
        with TemporaryDirectory() as work:
            content = {"alone": say.all_of(self.content), "language": say.locale.language}
            path = Path(work, "picture.png")
            typeset(files(__package__) / "pictures.typ", content, Path(work), path)
            return path.read_bytes()


def line(path: str, colour: str = INK, width: float = 0.8, dashes: str = "none") -> str:
    """The SVG element that strokes a path."""
    style = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<path d="{path}" fill="none" stroke-linejoin="round" {style}/>'


def filled(path: str, fill: Fill) -> str:
    """The SVG elements that give a path its colour, and any hatch."""
    shapes = f'<path d="{path}" fill="{fill.colour}"/>' * (fill.colour != "none")
    if not fill.hatch:
        return shapes
    name, strokes = f"hatch{ord(fill.hatch)}", line(hatch_strokes(fill.hatch), _HATCH, 0.4)
    tile = 'width="8" height="8" patternUnits="userSpaceOnUse" patternTransform="scale(0.75)"'
    pattern = f'<pattern id="{name}" {tile}>{strokes}</pattern>'
    return f'{shapes}{pattern}<path d="{path}" fill="url(#{name})"/>'


def rectangle(left: float, top: float, right: float, bottom: float) -> str:
    """Its SVG path."""
    return f"M{left:.2f} {top:.2f}H{right:.2f}V{bottom:.2f}H{left:.2f}Z"


def _svg(width: float, height: float, shapes: Iterable[str]) -> str:
    size = f'width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(shapes)}</svg>'
