"""python -m benchmarks [NAME]..."""

import compileall
import os
import platform
import subprocess
import sys
from pathlib import Path

SUITES = ("signals", "symbols", "timeframes", "sweeps", "tokens", "engines", "reading", "ai_filters", "indexer")
SUITES += ("worker", "web")
# These measure how often a verdict is right, and take some minutes each.
SUITES += ("gate", "comparison", "token_quality")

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
