"""Fills for the maps and tables. They darken with danger, so they also read in grey."""

from typing import NamedTuple

INK = "#1c2430"


class Fill(NamedTuple):
    colour: str
    ink: str = INK
    hatch: str | None = None  # one mark, such as "/"


_NO_DATA = Fill("#c4c8ce", hatch="+")  # crosses would read as "do not spray"
_NO_CROP = Fill("#ffffff", hatch=".")
_OVER = Fill("#e0dbee", hatch="-")

RISK = {
    "high": Fill("#a11d33", "#ffffff"),
    "moderate": Fill("#f2a541"),
    "low": Fill("#d5ecdf"),
    "uncertain": Fill("#fbe7c0"),
    "unclassed": Fill("#e9e4d8"),
    "too_early": Fill("#b7d3ee", hatch="|"),
    "no_data": _NO_DATA,
    "no_crop": _NO_CROP,
}
PLAIN = Fill("#ffffff")
OUTLOOK = Fill("#ffffff", hatch="/")

ADVICE = {
    "spray": RISK["high"],
    "decide_later": Fill("#f7d774", hatch="\\"),
    "prepare": RISK["moderate"],
    "scout": RISK["moderate"]._replace(hatch="\\"),
    "watch": RISK["low"],
    "no_advice": _NO_DATA,
    "no_spray_needed": RISK["low"],
    "sprayed": Fill("#2f6b4f", "#ffffff", hatch="x"),
    "wait": RISK["too_early"],
    "window_closed": _OVER,
    "season_over": _OVER,
    "no_crop": _NO_CROP,
}
"""``season_over`` is how ``window_closed`` shows for a disease that is followed by an index."""

RAIN = {"dry": PLAIN, "likely": Fill("#dce9f6"), "wet": Fill("#1f4e79", "#ffffff")}
