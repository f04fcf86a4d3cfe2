"""Leave-one-station-out error in Rio Grande do Sul, on readings with no quality control."""

import numpy as np
import pandas as pd
from pyproj import CRS

from benchmarks.reference import BRAZIL
from forecast.weather import skill
from forecast.weather.surfaces import Network
from forecast.weather.variables import MAIN

if __name__ == "__main__":
    days = pd.read_csv(BRAZIL / "daily.csv.gz", parse_dates=["date"])
    state = pd.read_csv(BRAZIL / "stations-by-year.csv").query("uf == 'RS'")["station"]
    for year in (2022, 2024):
        own = days[days["date"].dt.year == year]
        network = Network.of(own, CRS("+proj=laea +lat_0=-29 +lon_0=-53"))
        in_state = network.positions(own[own["station"].isin(state)])
        scored = np.isin(np.arange(len(network.places)), in_state)
        spring = np.arange(f"{year}-09-01", f"{year}-11-01", dtype="datetime64[D]").astype(int)
        table = skill.compare(network, network.matrices(own, MAIN, spring), scored)
        print(year, table.round(3).to_string(index=False), sep="\n")
