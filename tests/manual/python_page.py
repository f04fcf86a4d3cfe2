"""Run docs/python.md in a demo's folder, and compare its results with the commands'.

As a script, `python python_page.py PAGE` only runs the page. That checks an installed wheel.
"""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def as_saved(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def run_page(page):
    """The examples' variables."""
    names = {}
    for example in re.findall(r"(?ms)^```python\n(.*?)^```", Path(page).read_text("utf-8")):
        exec(example, names)
    return names


def compare(names, command):
    """``command`` runs phytocast with another home folder, and returns what it printed."""
    names["points"].to_csv("points.csv", index=False)
    days = ["--from", "2024-09-01", "--to", "2024-09-15"]
    command("weather", "at", "points.csv", *days, "--out", "weather.csv")
    weather = pd.read_csv("weather.csv").set_index(["date", "name"]).to_xarray()
    for name, values in names["weather"].items():
        np.testing.assert_allclose(values, weather[name], atol=5e-4)
    assert names["weather"]["rain_mm"].attrs["units"] == "mm"

    command("factors", "synthetic-surveys.csv", "--out", "factors.csv")
    pd.testing.assert_frame_equal(as_saved(names["factors"]), pd.read_csv("factors.csv"))

    command("train", "--before", "2024-01-01")
    command("run", "--date", "2024-09-20")
    rows = pd.read_csv(io.StringIO(command("query", "FROM district_risk", "--format", "csv")))
    pd.testing.assert_frame_equal(as_saved(names["risk"]), rows)
    assert rows["probability"].between(0, 1).sum() == 12
    names["fields"].to_csv("fields.csv", index=False)
    command("fields", "fields.csv", "--date", "2024-09-20", "--out", "decisions.csv")
    pd.testing.assert_frame_equal(as_saved(names["decisions"]), pd.read_csv("decisions.csv"))
    assert names["bulletin"].read_bytes().startswith(b"%PDF")


if __name__ == "__main__":
    assert run_page(sys.argv[1])["bulletin"].read_bytes().startswith(b"%PDF")
