"""The shared archive's files, read with none of the product's code."""

import pandas as pd

CURRENT = {
    "2023-09-20": "001-hindcast",
    "2024-08-20": "001-hindcast",
    "2024-09-13": "001-hindcast",
    "2024-09-20": "001-issued",  # a hindcast followed it
    "2024-10-25": "001-hindcast",
    "2025-09-20": "001-hindcast",
}
DISEASES = ("fhb", "sheath_blight")


def folder_of(home, day):
    return home / "archive" / day / CURRENT[day]


def stored(home, table="districts", disease="fhb", days=CURRENT):
    rows = pd.concat(
        [pd.read_parquet(folder_of(home, day) / f"{table}.parquet") for day in days],
        ignore_index=True,
    )
    return rows[rows["disease"] == disease] if disease else rows
