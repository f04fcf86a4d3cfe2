"""The bulletin's colours and hatches, named for the pages."""

import numpy as np
import pandas as pd

from reports.bulletin import palette
from reports.bulletin.palette import Fill
from reports.bulletin.wording import Wording

_STROKES = {
    "/": "M-2 2l4-4M0 8l8-8M6 10l4-4",
    "\\": "M-2 6l4 4M0 0l8 8M6-2l4 4",
    "x": "M0 0l8 8M0 8l8-8",
    "|": "M4 0v8",
    "-": "M0 4h8",
    "+": "M4 0v8M0 4h8",
}
_DOT = "M3.5 3.5h1v1h-1z"


def risk_fills(rows: pd.DataFrame) -> pd.Series:
    """Each row's fill. An outlook is hatched."""
    return np.where(rows["status"] == "outlook", "outlook-", "risk-") + palette.risk_keys(rows)


def fills(say: Wording) -> dict[str, dict[str, str]]:
    """By name, in the legend's order."""

    def entry(label: str, fill: Fill) -> dict[str, str]:
        strokes = _STROKES.get(fill.hatch[0], _DOT) if fill.hatch else ""
        return {"label": label, "colour": fill.colour, "ink": fill.ink, "strokes": strokes}

    found = {f"advice-{k}": entry(say(f"advice.{k}"), f) for k, f in palette.ADVICE.items()}
    for key, fill in palette.RISK.items():
        found[f"risk-{key}"] = entry(label := say(f"risk.{key}"), fill)
        if key in ("high", "moderate", "unsure", "unclassed"):
            hatched = fill._replace(hatch=palette.OUTLOOK.hatch)
            found[f"outlook-{key}"] = entry(say("web.outlook", risk=label), hatched)
    return found
