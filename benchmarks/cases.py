"""The reference region, with invented members or stations where a benchmark needs more of them."""

import re

import numpy as np
import pandas as pd

from benchmarks.reference import BRAZIL
from forecast.weather.variables import MEASURED


def settings(folder, region, *, model="auto", members=0, stations=0, resolution=250):
    folder.mkdir(parents=True, exist_ok=True)
    text = (BRAZIL / "phytocast.toml").read_text().replace("passo-fundo", region)
    if region == "state":
        text = text.replace("Passo Fundo", "Rio Grande do Sul")
    text = re.sub(r'"(?=districts|elevation\.|trial|daily)', f'"{BRAZIL}/', text)
    text = (
        text.replace("[region]", f"[region]\nresolution_m = {resolution}") + f'model = "{model}"\n'
    )
    if stations:
        _stations(stations).to_csv(folder / "stations.csv", index=False)
        text = text.replace(f"{BRAZIL}/daily.csv.gz", "stations.csv")
    if members:
        _members(members).to_csv(folder / "forecasts.csv", index=False)
        text += '[[forecasts]]\npath = "forecasts.csv"\n'
        # A single past season, so that the members alone set their number.
        days = _days()
        days[days["date"] >= "2022"].to_csv(folder / "stations.csv", index=False)
        text = text.replace(f"{BRAZIL}/daily.csv.gz", "stations.csv")
    (folder / "phytocast.toml").write_text(text)
    return folder / "phytocast.toml"


def _days():
    return pd.read_csv(BRAZIL / "daily.csv.gz", parse_dates=["date"])


def _members(count):
    """Real spells of 15 days from other dates of 2024, as if forecast on 20 September."""
    days, issue = _days(), pd.Timestamp("2024-09-20")
    spells = []
    for member in range(count):
        back = pd.Timedelta(days=member - 15)
        spell = days[(days["date"] + back).between(issue, issue + pd.Timedelta(days=14))]
        spells.append(spell.assign(date=spell["date"] + back, member=member, issue_date=issue))
    return pd.concat(spells)


def _stations(count):
    """Copies of the real stations' May to December, gaps included, moved some tens of km."""
    days, random = _days(), np.random.default_rng(0)
    real = [rows for _, rows in days[days["date"].dt.month >= 5].groupby("station")]
    copies = []
    for number in range(count):
        rows = real[number % len(real)].copy()
        rows[["lat", "lon"]] = rows[["lat", "lon"]].iloc[-1].to_numpy() + random.normal(0, 0.3, 2)
        rows[list(MEASURED[:3])] += random.normal(0, 0.3, (len(rows), 1))
        copies.append(
            rows.assign(station=number).round(dict.fromkeys([*MEASURED, "lat", "lon"], 3))
        )
    return pd.concat(copies)
