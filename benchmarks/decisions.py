"""The decisions that real trials would have been given, and what a large register costs a run."""

import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import cases
from benchmarks.reference import BRAZIL
from phytocast import Project


def trials(work):
    """Each trial of 2022 and 2024 in the state, asked each morning until it has its answer."""
    project = Project.open(cases.settings(work / "trials", "state", resolution=10_000))
    table = pd.read_csv(BRAZIL / "trials.csv", parse_dates=["flowering"]).query("lat < -27.5")
    table = table.rename(columns={"trial": "name", "resistance": "variety"})
    answers = []
    for year in (2022, 2024):
        project.train(date(year, 1, 1))
        for _, trial in table[table["flowering"].dt.year == year].iterrows():
            for day in range(8):
                morning = trial["flowering"] + timedelta(days=day)
                told = project.forecast_fields(trial.to_frame().T, morning).iloc[0]
                if told["advice"] != "decide_later":
                    break
            facts = {"flowering": trial["flowering"], "fhb_index": trial["fhb_index"], "day": day}
            answers.append(facts | told[["probability", "advice", "rests_on", "doubt"]].to_dict())
    print(pd.DataFrame(answers).round({"probability": 2}).to_string(index=False))


def speed(work, count=10_000, repeats=3):
    """Whole runs of Passo Fundo, with and without a register, in CPU time."""
    plain = cases.settings(work / "speed", "passo-fundo")
    project = Project.open(plain)
    project.train("2024-01-01")
    random = np.random.default_rng(0)
    shape = project.workspace.region.districts.dissolve().geometry
    points = shape.sample_points(count, rng=random).explode().to_crs(4326)
    fields = {
        "name": range(count),
        "lat": points.y.to_numpy(),
        "lon": points.x.to_numpy(),
        "sowing": np.datetime64("2024-05-25") + random.integers(0, 55, count),
        "variety": random.choice(["S", "MS", "MR"], count),
    }
    pd.DataFrame(fields).to_csv(plain.with_name("fields.csv"), index=False)
    registered = plain.with_name("registered.toml")
    registered.write_text(plain.read_text() + '[fields]\npath = "fields.csv"\n')
    seconds = {plain: [], registered: []}
    for _ in range(repeats):
        for settings, times in seconds.items():
            start = time.process_time()
            Project.open(settings).run("2024-09-20")
            times.append(time.process_time() - start)
    without, with_fields = map(min, seconds.values())
    print(f"{without:.1f} s; {count:,} fields add {with_fields / without - 1:.0%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["trials", "speed"]:
            globals()[part](Path(scratch))
