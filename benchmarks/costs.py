"""What one command costs, in a process of its own. Linux only."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
_ONE_CORE = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
# A child's peak memory starts from its parent's size, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Cost(NamedTuple):
    clock_s: float
    cpu_s: float
    peak_mb: float


def command_cost(*arguments, folder=None, code=ROOT, statuses=(0,), one_core=True) -> Cost:
    """Run ``phytocast ARGUMENTS`` in ``folder``, with the packages in ``code``.

    An exit status that is not among ``statuses`` stops the benchmark.
    """
    command = [sys.executable, "-c", "from jobs.cli import main; main()", *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command],
        cwd=folder or code,
        env=os.environ | (_ONE_CORE if one_core else {}) | {"PYTHONPATH": str(code)},
        capture_output=True,
        text=True,
        check=True,
    )
    status, cpu, kilobytes = done.stdout.split()
    if int(status) not in statuses:
        sys.exit(f"phytocast {' '.join(command[3:])} failed:\n{done.stderr}")
    return Cost(time.perf_counter() - start, float(cpu), int(kilobytes) / 1024)
