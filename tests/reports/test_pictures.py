"""The bulletin's chart, and the fonts that set its words."""

import io
import unicodedata
from datetime import date

import numpy as np
import pandas as pd
from matplotlib.ft2font import FT2Font
from PIL import Image

from forecast.weather.variables import MAIN
from reports.bulletin.chart import weather_chart
from reports.languages.wording import Wording
from reports.typesetting import LAST_LATIN, USUAL_FONT

DAY = date(2024, 9, 20)
LEAD = np.arange(-28, 16)
OBSERVED, FILLED, GAP = (0x1F, 0x4E, 0x79), (0xD9, 0x82, 0x2B), (0xE3, 0xE5, 0xE8)


def chart(observed, filled=np.nan, ahead=np.nan):
    series = {"observed": observed, "filled": filled, "mean": ahead}
    series |= {"low": ahead - 2, "high": ahead + 2}
    columns = {(name, key): own + 0 * LEAD for name in MAIN for key, own in series.items()}
    days = pd.DataFrame(columns, pd.Timestamp(DAY) + pd.to_timedelta(LEAD, "D"))
    return weather_chart(days, DAY)


def legend(picture):
    return [Wording().word(words) for _, words in picture.legend]


def leads_drawn_in(picture, colour):
    """The first and last day on which the rain's panel has a colour, among all 44 days."""
    pixels = np.array(Image.open(io.BytesIO(picture.png(Wording()))).convert("RGB"))
    points = 110 / 72
    across = np.flatnonzero((pixels[round((4 + 190) * points)] == colour).all(axis=1))
    days = (across[[0, -1]] / points - 4 - 26) / (497 - 26) * len(LEAD)
    return LEAD[days.astype(int)].tolist()


def test_days_that_a_model_filled_are_not_drawn_or_named_as_observed():
    observed = np.where((LEAD < 0) & (LEAD != -10), 8.0, np.nan)
    filled, ahead = np.where((LEAD >= -6) & (LEAD < 0), 1, np.nan), np.where(LEAD < 0, np.nan, 5)

    picture = chart(observed, filled, ahead)

    assert leads_drawn_in(picture, OBSERVED) == [-28, -7]
    assert leads_drawn_in(picture, FILLED) == [-6, -1]
    assert leads_drawn_in(picture, GAP) == [-10, -10]
    assert len(picture.legend) == 4
    assert legend(chart(observed, np.where(LEAD < 0, 1, np.nan))) == [
        "estimated by a weather model",
        "no observations",
    ]


def test_a_chart_without_any_weather_is_still_drawn():
    picture = chart(np.nan)

    assert legend(picture) == ["no observations"]
    assert picture.png(Wording()).startswith(b"\x89PNG")


def test_the_usual_font_has_every_letter_that_is_not_looked_up():
    font, latin = FT2Font(USUAL_FONT), map(chr, range(ord(LAST_LATIN) + 1))

    letters = [each for each in latin if unicodedata.category(each)[0] in "LMN"]

    assert all(font.get_char_index(ord(each)) for each in letters)
