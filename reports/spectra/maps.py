"""A cube's classes as a GeoTIFF and a picture, and as shares at survey points."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from matplotlib.colors import to_rgb
from pyproj import Geod, Transformer
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import xy

from data_sources.storage import atomic
from forecast.arrays import Ints
from forecast.spectra.detector import REASONS, UNFAMILIAR
from forecast.spectra.mapping import BARE, square_sums
from forecast.spectra.model import StressModel
from forecast.spectra.plan import NO_ANSWER
from reports.spectra.pictures import class_colours, draw_map

_OTHERS = {
    UNFAMILIAR: (REASONS[UNFAMILIAR], "#1c2430"),
    BARE: ("soil or water", "#c4c8ce"),
    NO_ANSWER: ("no data", "#ffffff"),
}


def stored(codes: Any) -> Ints:
    """Codes as the file's values: 0 is no data, classes count from 1, 254 is soil or water and
    255 is unfamiliar."""
    return np.asarray((np.asarray(codes) + 1) % 256, dtype=np.uint8)


@dataclass(frozen=True)
class ClassMap:
    """``values`` are as ``stored`` gives them. ``crs`` is None for a cube with no place."""

    values: Ints
    model: StressModel
    crs: Any
    transform: Any

    @property
    def legend(self) -> dict[int, tuple[str, str]]:
        classes = zip(self.model.classes, class_colours(len(self.model.classes)), strict=True)
        return {int(stored(code)): entry for code, entry in (*enumerate(classes), *_OTHERS.items())}

    def summary(self) -> pd.DataFrame:
        pixels = [np.count_nonzero(self.values == value) for value in self.legend]
        names = [name for name, _ in self.legend.values()]
        table = pd.DataFrame({"value": list(self.legend), "class": names, "pixels": pixels})
        return table.assign(percent=(100 * table["pixels"] / self.values.size).round(1))

    def write(self, path: Path) -> None:
        height, width = self.values.shape
        place = {"crs": self.crs, "transform": self.transform, "nodata": 0}
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            atomic(path) as draft,
            rasterio.open(
                draft, "w", "GTiff", width, height, 1, dtype="uint8", compress="deflate", **place
            ) as raster,
        ):
            colours = {
                value: tuple(round(255 * part) for part in to_rgb(colour))
                for value, (_, colour) in self.legend.items()
            }
            raster.write_colormap(1, colours)
            raster.write(self.values, 1)
            raster.descriptions = [self.model.label]
            raster.update_tags(**{f"class_{v}": name for v, (name, _) in self.legend.items()})

    def draw(self, path: Path, source: str) -> None:
        shares = self.summary().set_index("value")["percent"]
        legend = {v: (f"{name} ({shares[v]}%)", fill) for v, (name, fill) in self.legend.items()}
        accuracy = (self.model.held_out == self.model.samples.y).mean()
        caution = "\nRead the warning in the model's report first" * bool(self.model.cautions)
        title = f"{source}\nDetected, not scouted. Held-out accuracy {accuracy:.0%}{caution}"
        draw_map(self.values, legend, title, path)

    def shares(self, code: int, metres: float) -> pd.DataFrame:
        """The percent of judged pixels in one class, at the centre of each square.

        A square is left out unless most of its plants were judged.
        """
        to_degrees = Transformer.from_crs(self.crs, 4326, always_xy=True).transform

        def degrees(row: float, columns: Any) -> Any:
            return to_degrees(*xy(self.transform, np.full(len(columns), row), columns, offset="ul"))

        pixel_m = Geod(ellps="WGS84").line_length(*degrees(0, [0, 1]))
        side, rows = max(round(metres / pixel_m), 1), []
        left = np.arange(0, self.values.shape[1], side)
        x = (left + np.minimum(left + side, self.values.shape[1])) / 2
        for top in range(0, len(self.values), side):
            strip = self.values[top : top + side]
            classed = (strip > 0) & (strip <= len(self.model.classes))
            found, judged, declined = (
                square_sums(part, side)[0]
                for part in (strip == stored(code), classed, strip == stored(UNFAMILIAR))
            )
            kept = judged > declined
            lon, lat = (along[kept] for along in degrees(top + len(strip) / 2, x))
            rows.append(np.column_stack([lat, lon, 100 * found[kept] / judged[kept], judged[kept]]))
        table = pd.DataFrame(np.vstack(rows), columns=["lat", "lon", "value", "spectra"])
        return table.astype({"spectra": int})
