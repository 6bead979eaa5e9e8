"""python -m benchmarks [NAME]..."""

import compileall
import importlib
import os
import platform
import sys
from pathlib import Path

SUITES = ("signals", "timeframes", "tokens", "engines", "reading", "ai_filters", "indexer", "worker", "web", "sweeps")
# These measure how often a verdict is right, and take some minutes each.
SUITES += ("gate", "comparison", "token_quality")

# As pip has compiled the peers.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores. Times are CPU seconds.")
for name in sys.argv[1:] or SUITES:
    if name not in SUITES:
        sys.exit(f"Choose from: {', '.join(SUITES)}")
    print(f"\n{name}")
    importlib.import_module(f"benchmarks.{name}").main()
