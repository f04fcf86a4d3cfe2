"""Held-out accuracy of the spectra recipes on real data, beside the data sets' own baselines.

python -m benchmarks.spectra_accuracy DATA_FOLDER [RECIPE ...]
"""

import gzip
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

PHYTOCAST = Path(sys.executable).with_name("phytocast")
RECIPES = ("auto", "rbvi-stacking", "stepwise-svm", "tvif-svm")


def tasks(data: Path) -> Iterator[tuple[str, pd.DataFrame, list[str], float]]:
    """Each task's name, table, options and best baseline. A task marked * runs every recipe."""
    myrtle = pd.read_csv(data / "myrtle-rust-leaf" / "myrtle_rust.csv").copy()
    yield "Myrtle rust, random folds *", myrtle.copy(), ["--label", "Type"], 0.987
    by_class = myrtle.groupby("Type")["Type"]
    myrtle["block"] = by_class.cumcount() * 5 // by_class.transform("size")
    blocks = ["--label", "Type", "--group", "block"]
    yield "Myrtle rust, row blocks", myrtle, blocks, 0.944
    yield "Treated v untreated, row blocks", myrtle.query("Type != 'Healthy'"), blocks, 0.940
    wheat = pd.read_csv(data / "wheat-rust-uav" / "mean_spectra.csv")
    grouped = ["--label", "label", "--group", "overlap_group"]
    trimmed = [*grouped, "--range", "490-890"]
    crop = wheat.query("label != 'Other'")
    green = crop[(crop["802"] - crop["670"]) / (crop["802"] + crop["670"]) > 0.5]
    yield "Wheat rust, all bands *", wheat, grouped, 0.695
    yield "Wheat rust, 490–890 nm", wheat, trimmed, 0.695
    yield "Health v rust, 490–890 nm", crop, trimmed, 0.731
    yield "Health v rust, 490–890 nm, NDVI > 0.5", green, trimmed, 0.709


def amounts(data: Path, table: Path, model: Path) -> None:
    """The baseline is ridge regression's R². Each table's groups are evident."""
    for name, label, baseline in (
        ("wheat-yield", "yield", 0.52),
        ("rice-chlorophyll", "spad", -0.03),
    ):
        table.write_bytes(
            gzip.decompress((data / "spectra-traits" / f"{name}.csv.gz").read_bytes())
        )
        command = [PHYTOCAST, "spectra", "fit", table, "--label", label, "--out", model]
        report = subprocess.check_output(command, text=True)
        print(f"{name} | baseline {baseline}")
        print(
            *re.findall(r"(?m)^(?:\*\*|- R²|- RMSE|- Bias|- The 95|- Recipe).*", report),
            sep="\n",
            flush=True,
        )


def main(data: Path, recipes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "table.csv"), Path(folder, "model")
        for name, rows, options, baseline in tasks(data):
            rows.to_csv(table, index=False)
            for recipe in recipes or (RECIPES if name.endswith("*") else RECIPES[:1]):
                command = [PHYTOCAST, "spectra", "fit", table, "--out", model, "--recipe", recipe]
                report = subprocess.check_output([*command, *options], text=True)
                oa, kappa = re.findall(r"(?:\(OA\)|- Kappa): (\S+)", report)
                print(f"{name} ({len(rows)}) | {recipe} | {oa} / {kappa} | baseline {baseline}")
                print("   ", *re.findall("Recipe: .*", report), flush=True)
        amounts(data, table, model)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
