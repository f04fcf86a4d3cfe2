"""CPU time of `spectra fit` with `auto`, start-up and report included, beside release fac98b7's.

python -m benchmarks.spectra_speed      (in a clone that has the project's history)
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.costs import ROOT, command_cost
from benchmarks.reference import DATA
from benchmarks.spectra_accuracy import tasks

RELEASE, TARGET = "fac98b7", 5


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        released, table = Path(folder, "released"), Path(folder, "table.csv")
        packed = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(packed)) as files:
            files.extractall(released, filter="data")
        for code in (released, ROOT):  # so that neither pays for compiling
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", "-x", r"/\.", code], check=True
            )
        for name, rows, options, _ in tasks(DATA):
            if name.endswith("*"):
                rows.to_csv(table, index=False)
                fit = [
                    "spectra",
                    "fit",
                    table,
                    "--out",
                    Path(folder, "model"),
                    "--jobs",
                    1,
                    *options,
                ]
                then, now = (command_cost(*fit, code=code).cpu_s for code in (released, ROOT))
                print(f"{name[:-2]}: {then:.1f} s, now {now:.1f} s: {then / now:.1f} times as fast")
        print(f"The target is {TARGET}.")


if __name__ == "__main__":
    main()
