"""python -m benchmarks [NAME]..."""

import compileall
import os
import platform
import subprocess
import sys
from pathlib import Path

SUITES = ("signals", "symbols", "timeframes", "sweeps", "tokens", "engines", "reading", "ai_filters", "indexer")
SUITES += ("trials", "worker", "web", "freqtrade_speed", "importing", "gate")
# These measure how often a verdict is right, and take some minutes each.
SUITES += ("reviews", "comparison", "skill", "skill_of_kinds", "verdicts", "token_quality", "drift")
SUITES += ("freqtrade_parity",)  # how many trades equal real freqtrade's
SUITES += ("soak",)  # whether a worker that is killed again and again loses anything

names = sys.argv[1:] or SUITES
if set(names) - set(SUITES):
    sys.exit(f"Choose from: {', '.join(SUITES)}")
# As pip has compiled the peers.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores. Times are CPU seconds.")
for name in names:
    print(f"\n{name}", flush=True)
    # A process each, so that one suite's peak memory is not counted in the next.
    subprocess.run([sys.executable, "-u", "-c", f"from benchmarks.{name} import main; main()"], check=True)
