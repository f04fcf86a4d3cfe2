"""The bulletin's chart of the weather: a panel for each variable, over the same days."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from scipy.ndimage import find_objects, label

from forecast.arrays import Floats
from forecast.weather.variables import MAIN
from reports.bulletin.pictures import SWATCH, Label, Picture, filled, line, rectangle
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.outlines import scale_bar
from reports.palette import Fill

_OBSERVED, _FILLED, _FORECAST, _GAP = "#1f4e79", "#d9822b", "#b2d1eb", "#e3e5e8"
_WIDTH, _LEFT, _RIGHT = 511, 26, 497  # points
_PANEL, _ROOM_FOR_TITLE, _ROOM_FOR_DATES = 50, 15, 20
_LEAST_RAIN_AXIS_MM = 5


def weather_chart(days: pd.DataFrame, issue: date) -> Picture:
    """``days`` is as in ``WeatherSummary``. Observed days are dark, those that a model filled
    orange, forecast days pale, and days without any weather shaded."""
    lead = (days.index - pd.Timestamp(issue)).days.to_numpy()
    days = days[lead <= lead[days.notna().any(axis=1)].max(initial=0)]
    lead, step = lead[: len(days)], (_RIGHT - _LEFT) / len(days)
    x = _LEFT + step * (np.arange(len(days)) + 0.5)
    picture = Picture(_WIDTH, len(MAIN) * (_PANEL + _ROOM_FOR_TITLE) + _ROOM_FOR_DATES, "bottom")
    for number, name in enumerate(MAIN, start=1):
        series = {key: days[name, key].to_numpy(float) for key in days[name]}
        bottom = number * (_PANEL + _ROOM_FOR_TITLE)
        panel = _Panel(picture, x, lead, bottom, *_axis(series, from_zero=name == "rain_mm"))
        panel.shade_gaps(series["observed"])
        (panel.bars if name == "rain_mm" else panel.curves)(series)
        panel.frame(phrase(f"weather.{name}"))
    for row in np.flatnonzero(lead % 7 == 0):
        picture.labels.append(Label(facts.day(days.index[row]), x[row], bottom + 6, down="top"))
    picture.legend = [
        (swatch, phrase(f"weather.{key}")) for key, swatch in _legend(days, lead).items()
    ]
    return picture


def _axis(series: dict[str, Floats], *, from_zero: bool) -> tuple[float, float]:
    """The lowest and highest value of a panel; NaN if it has none."""
    values = np.concatenate([line for key, line in series.items() if key != "filled"])
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if from_zero:
        return 0, max(1.05 * high, _LEAST_RAIN_AXIS_MM)
    margin = max(0.08 * (high - low), 1)
    return low - margin, high + margin


def _legend(days: pd.DataFrame, lead: Floats) -> dict[str, str]:
    """The entries for what the chart shows."""
    observed, modelled, ahead = (
        days.xs(key, axis=1, level=1) for key in ("observed", "filled", "mean")
    )
    width, height = SWATCH
    x, y, whole = np.array([width / 2]), np.array([height / 2]), rectangle(0, 2, width, height - 2)
    stroke = line(f"M0 {height / 2}H{width}", _OBSERVED, 1.3)
    entries = {
        "observed": (observed.notna() & (modelled != 1), stroke + _dots(x, y, _OBSERVED)),
        "filled": (modelled == 1, stroke + _dots(x, y, _FILLED)),
        "forecast": (ahead.notna(), filled(whole, Fill(_FORECAST))),
        "none": (observed[lead < 0].isna(), filled(whole, Fill(_GAP))),
    }
    return {key: swatch for key, (where, swatch) in entries.items() if where.any(axis=None)}


@dataclass(frozen=True)
class _Panel:
    """One variable's part of a picture. Each day has its ``x``, and its ``lead`` from the issue
    date. The value ``low`` lies at the ``bottom``, and ``high`` at the top."""

    picture: Picture
    x: Floats
    lead: Floats
    bottom: float
    low: float
    high: float

    def shade_gaps(self, observed: Floats) -> None:
        gaps = (self.lead < 0) & np.isnan(observed)
        self._columns(np.where(gaps, self.bottom - _PANEL, np.nan), 1, _GAP)

    def curves(self, series: dict[str, Floats]) -> None:
        observed, low, mean, high = (
            self._y(series[k]) for k in ("observed", "low", "mean", "high")
        )
        for (days,) in find_objects(label(np.isfinite(low + high))[0]):  # each unbroken run
            x, y = np.r_[self.x[days], self.x[days][::-1]], np.r_[low[days], high[days][::-1]]
            self.picture.shapes.append(filled(_through(x, y), Fill(_FORECAST)))
        modelled = series["filled"] == 1
        self.picture.shapes += [
            line(_through(self.x, mean), _OBSERVED, 1, dashes="1 1.6"),
            line(_through(self.x, observed), _OBSERVED, 1.3),
            _dots(self.x[~modelled], observed[~modelled], _OBSERVED),
            _dots(self.x[modelled], observed[modelled], _FILLED),
        ]

    def bars(self, series: dict[str, Floats]) -> None:
        observed, low, mean, high = (
            self._y(series[k]) for k in ("observed", "low", "mean", "high")
        )
        modelled = series["filled"] == 1
        self._columns(np.where(modelled, np.nan, observed), 0.8, _OBSERVED)
        self._columns(np.where(modelled, observed, np.nan), 0.8, _FILLED)
        self._columns(mean, 0.8, _FORECAST)
        ranges = np.column_stack([self.x, low, high])[np.isfinite(low + high)]
        whiskers = "".join(f"M{x:.2f} {start:.2f}V{end:.2f}" for x, start, end in ranges)
        self.picture.shapes.append(line(whiskers, _OBSERVED, 0.6))

    def frame(self, title: Text) -> None:
        """The title, the axes with their ticks, and a dashed line before the issue date."""
        top, path = self.bottom - _PANEL, f"M{_LEFT} {self.bottom - _PANEL}V{self.bottom}H{_RIGHT}"
        self.picture.labels.append(Label(title, _LEFT, top - 3, 8, "left", "bottom"))
        path += "".join(f"M{x:.2f} {self.bottom}v2" for x in self.x[self.lead % 7 == 0])
        if np.isfinite(self.low):
            step = scale_bar((self.high - self.low) / 2)
            for value in step * np.arange(np.ceil(self.low / step), self.high / step) + 0.0:
                path += f"M{_LEFT} {(y := float(self._y(value))):.2f}h-2"
                self.picture.labels.append(Label(facts.number(value), _LEFT - 4, y, across="right"))
        today = self.x[self.lead == 0][0] - self._day / 2
        dashed = line(f"M{today:.2f} {top}V{self.bottom}", width=0.7, dashes="2.6 1.2")
        self.picture.shapes += [line(path), dashed]

    @property
    def _day(self) -> float:
        return (_RIGHT - _LEFT) / len(self.x)

    def _y(self, values: Floats) -> Floats:
        return self.bottom - _PANEL * (values - self.low) / (self.high - self.low)

    def _columns(self, tops: Floats, days_wide: float, colour: str) -> None:
        half, known = days_wide * self._day / 2, np.isfinite(tops)
        bars = zip(self.x[known], tops[known], strict=True)
        path = "".join(rectangle(x - half, top, x + half, self.bottom) for x, top in bars)
        self.picture.shapes.append(filled(path, Fill(colour)))


def _through(x: Floats, y: Floats) -> str:
    """The path through some points, which breaks where one is missing."""
    known = np.isfinite(y)
    moves = np.where(np.r_[False, known[:-1]], "L", "M")
    return "".join(f"{moves[row]}{x[row]:.2f} {y[row]:.2f}" for row in np.flatnonzero(known))


def _dots(x: Floats, y: Floats, colour: str) -> str:
    points = np.column_stack([x, y])[np.isfinite(y)]
    return "".join(
        f'<circle cx="{x:.2f}" cy="{y:.2f}" r="1.7" fill="{colour}"/>' for x, y in points
    )
