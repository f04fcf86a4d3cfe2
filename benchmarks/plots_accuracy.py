"""Cross-validated accuracy on the wheat rust chips, beside the published 0.675.

    python -m benchmarks.plots_accuracy [--models svm,rf,mlp,cnn] [--seeds 5]

Each seed deals the folds anew and runs `phytocast plots fit` with its defaults.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.reference import DATA

PUBLISHED = 0.675


def fit(data: Path, models: str, seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from jobs.cli import main; main()", "plots", "fit"]
        command += [str(data / "ms"), "--bands", "blue,green,red,red_edge,nir"]
        command += ["--labels", str(data / "labels.csv"), "--label", "label"]
        command += ["--group", "overlap_group", "--models", models, "--seed", str(seed)]
        command += ["--out", f"{folder}/model", "--format", "csv"]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return pd.read_csv(io.StringIO(printed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="svm,rf,mlp")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    runs = []
    for seed in range(options.seeds):
        wall, cpu = time.perf_counter(), sum(os.times()[2:4])
        runs.append(fit(DATA / "wheat-rust-uav", options.models, seed))
        wall, cpu = time.perf_counter() - wall, sum(os.times()[2:4]) - cpu
        print(f"Seed {seed}: {cpu:.0f} s of CPU, {wall:.0f} s in all")
        print(runs[-1].drop(columns="flight").to_string(index=False), flush=True)
    scores = pd.concat(runs).groupby("model", sort=False)
    print(scores.agg({"accuracy": ["mean", "min", "max"], "f1": "mean"}).round(3))
    print(f"Published: {PUBLISHED}")


if __name__ == "__main__":
    main()
