"""The soak of `benchmarks/`, in a short form."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_a_worker_with_broken_agents_that_is_killed_again_and_again_loses_nothing():
    command = [sys.executable, "-c", "from benchmarks.soak import main; main(agents=6, kills=32, limit_seconds=2)"]
    finished = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    result = json.loads(finished.stdout)
    assert min(result[name] for name in ("closed_trades", "dropped_calls", "steps_down")) > 0
