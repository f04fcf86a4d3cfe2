"""CPU time of `spectra fit` with `auto`, start-up and report included, beside release fac98b7's.

python -m benchmarks.spectra_speed      (from the workspace's root, in a clone with its history)
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.reference import DATA
from benchmarks.spectra_accuracy import tasks

RELEASE, TARGET = "fac98b7", 5
ROOT = Path(__file__).parents[1]


def cpu_seconds(code: Path, *arguments: object) -> float:
    """Of one command, in one thread, with the packages in the folder ``code``."""
    threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    command = [sys.executable, "-c", "from jobs.cli import main; main()", *map(str, arguments)]
    before = sum(os.times()[2:4])
    environment = os.environ | threads | {"PYTHONPATH": str(code)}
    subprocess.run(command, cwd=code, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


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
                then, now = (cpu_seconds(code, *fit) for code in (released, ROOT))
                print(f"{name[:-2]}: {then:.1f} s, now {now:.1f} s: {then / now:.1f} times as fast")
        print(f"The target is {TARGET}.")


if __name__ == "__main__":
    main()
