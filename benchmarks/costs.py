"""What one command costs, in a process of its own. Linux only."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
_ONE_CORE = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
# A child's peak memory starts from its parent's size, so a small process stands between. It also
# adds up the command's own processes, ten times a second. Libraries that they share count once.
_LAUNCHER = """
import resource, subprocess, sys, threading, time, psutil
def watch():
    while True:
        time.sleep(0.1)
        try:
            each = [one.memory_info() for one in psutil.Process().children(recursive=True)]
        except psutil.Error:
            continue
        shared = max((one.shared for one in each), default=0)
        together.append(shared + sum(one.rss - one.shared for one in each))
together, start = [0], time.perf_counter()
threading.Thread(target=watch, daemon=True).start()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
clock, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, clock, used.ru_utime + used.ru_stime, max(used.ru_maxrss, max(together) // 1024))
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
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command],
        cwd=folder or code,
        env=os.environ | (_ONE_CORE if one_core else {}) | {"PYTHONPATH": str(code)},
        capture_output=True,
        text=True,
        check=True,
    )
    status, clock, cpu, kilobytes = done.stdout.split()
    if int(status) not in statuses:
        sys.exit(f"phytocast {' '.join(command[3:])} failed:\n{done.stderr}")
    return Cost(float(clock), float(cpu), int(kilobytes) / 1024)
