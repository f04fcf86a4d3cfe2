"""The bulletin's weather chart."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from forecast.weather.summary import SHOWN
from reports.bulletin.palette import INK
from reports.bulletin.wording import Wording
from reports.drawing import open_frame
from reports.fonts import drawing_fonts

_OBSERVED, _FORECAST, _GAP = "#1f4e79", "#7fb2dd", "#e3e5e8"


def weather_chart(path: Path, days: pd.DataFrame, issue: date, say: Wording) -> None:
    """Observed days are solid and dark, forecast days pale, and days without either shaded."""
    x = (days.index - pd.Timestamp(issue)).days.to_numpy()
    last = x[days.notna().any(axis=1)].max(initial=0)
    figure = Figure(figsize=(7.1, 3.1), layout="constrained")
    legend, fonts = {}, drawing_fonts(str([say.phrases["weather"], say.day(issue)]))
    for axes, name in zip(figure.subplots(len(SHOWN), sharex=True), SHOWN, strict=True):
        observed, low, mean, high = (days[name, key] for key in ("observed", "low", "mean", "high"))
        if name == "rain_mm":
            axes.bar(x, observed.fillna(0), color=_OBSERVED)
            axes.bar(x, mean.fillna(0), color=_FORECAST)
            axes.vlines(x, low, high, color=_OBSERVED, linewidth=0.6)
            axes.set_ylim(0, max(axes.get_ylim()[1], 5))
        else:
            (legend["observed"],) = axes.plot(x, observed, color=_OBSERVED, marker=".", ms=4)
            axes.plot(x, mean, color=_OBSERVED, linestyle=":", linewidth=1)
            band = axes.fill_between(x, low, high, color=_FORECAST, alpha=0.6, linewidth=0)
            if mean.notna().any():
                legend["forecast"] = band
        for day in x[(x < 0) & observed.isna()]:
            legend["none"] = axes.axvspan(day - 0.5, day + 0.5, color=_GAP, linewidth=0, zorder=0)
        if days[name].isna().all(axis=None):
            axes.set_yticks([])
        axes.axvline(-0.5, color=INK, linestyle="--", linewidth=0.7)
        axes.set_title(say(f"weather.{name}"), loc="left", size=8, pad=2, family=fonts)
        open_frame(axes)
    ticks = np.flatnonzero(x % 7 == 0)
    axes.set_xticks(x[ticks], [say.day(day) for day in days.index[ticks]], family=fonts)
    axes.set_xlim(x[0] - 0.6, last + 0.6)
    labels = [say(f"weather.{key}") for key in legend]
    figure.legend(
        legend.values(),
        labels,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        prop={"family": fonts, "size": 7.5},
    )
    figure.savefig(path, dpi=220)
