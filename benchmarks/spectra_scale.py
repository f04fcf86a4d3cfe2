"""Time of a nested stepwise-svm, and memory of mapping a large cube, on synthetic spectra.

python -m benchmarks.spectra_scale [fit] [cube]      (Linux only)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.costs import command_cost
from tests.forecast.spectra.canopies import UTM_22S, canopies, table

FIT_LIMIT_S, MEMORY_LIMIT_GB = 300, 1


def nested_fit(folder: Path) -> None:
    samples = canopies(500, (550, 740, 1650), 0.003, classes=3, nm=np.arange(350.0, 2501))
    table(samples, plot=np.arange(500) // 10).to_csv(folder / "wide.csv", index=False)
    options = ["--label", "class", "--group", "plot", "--recipe", "stepwise-svm", "--jobs", "1"]
    wall, cpu, _ = command_cost(
        "spectra", "fit", folder / "wide.csv", "--out", folder / "wide", *options
    )
    print(
        f"stepwise-svm on 500 × 2151, one process: {wall:.0f} s ({cpu:.0f} s of CPU), "
        f"{wall / FIT_LIMIT_S:.2f} of the limit"
    )


def large_cube(folder: Path) -> None:
    from spectral.io import envi

    nm, side = np.linspace(400, 1000, 250), 1420
    table(canopies(300, classes=3, nm=nm)).to_csv(folder / "a.csv", index=False)
    model = folder / "model"
    command_cost(
        "spectra", "fit", folder / "a.csv", "--label", "class", "--recipe", "svm", "--out", model
    )
    line = canopies(side, classes=3, nm=nm, seed=1).X.values.astype("<f4")
    with (folder / "cube.bil").open("wb") as file:
        for _ in range(side):
            file.write(line.T.tobytes())
    header = {"samples": side, "lines": side, "bands": len(nm), "data type": 4, "byte order": 0}
    place = {"interleave": "bil", "wavelength": list(nm.round(3)), "map info": UTM_22S}
    envi.write_envi_header(str(folder / "cube.hdr"), header | place)
    size = (folder / "cube.bil").stat().st_size / 1e9
    wall, cpu, megabytes = command_cost(
        "spectra", "predict", model, folder / "cube.bil", "--out", folder / "map.tif"
    )
    peak = megabytes * 2**20 / 1e9
    print(
        f"{size:.2f} GB cube: peak {peak:.2f} GB, {peak / size:.2f} of the cube and "
        f"{peak / MEMORY_LIMIT_GB:.2f} of the limit; {wall:.0f} s ({cpu:.0f} s of CPU)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or ("fit", "cube"):
            {"fit": nested_fit, "cube": large_cube}[name](Path(scratch))
