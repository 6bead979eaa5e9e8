"""Timing, and the one line that each benchmark prints."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence

# A child inherits its parent's peak memory, so a small process stands between us and the one measured.
_WATCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def cpu_seconds(*jobs: Callable[[], object], rounds: int) -> list[float]:
    """Each job's best time. They take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            began = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - began)
    return best


def whole_process(arguments: Sequence[object], rounds: int = 3) -> tuple[float, float]:
    """The best CPU time and the worst peak memory, in MB, of Python with these arguments."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    outputs = [subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout for _ in range(rounds)]
    seconds, megabytes = zip(*(map(float, output.split()) for output in outputs), strict=True)
    return min(seconds), max(megabytes)


def numba_megabytes() -> float:
    """What Numba and the compiled kernel add to a process. This also leaves the compile cache warm."""
    without = "import edgeproof.execution.kernel.steps"
    loaded = "from edgeproof.execution.kernel.compiling.compiled import compiled_advance; compiled_advance()"
    whole_process(["-c", loaded], rounds=1)  # Compiling would take more.
    return whole_process(["-c", loaded], rounds=1)[1] - whole_process(["-c", without], rounds=1)[1]


def report(
    name: str, measured: str, value: float, *, least: float = 0, most: float = float("inf"), unit: str = "x"
) -> None:
    target = f"at least {least:g}{unit}" if least else f"at most {most:g}{unit}"
    print(f"  {name}: {value:,.2f}{unit} ({target}: {'met' if least <= value <= most else 'MISSED'}). {measured}")
