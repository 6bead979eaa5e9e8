"""python -m benchmarks [NAME]..."""

import importlib
import os
import platform
import sys

SUITES = ("signals", "timeframes", "tokens", "engines", "reading", "ai_filters", "indexer", "worker", "web", "sweeps")
# These measure how often a verdict is right, and take some minutes each.
SUITES += ("gate", "comparison", "token_quality")

print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores. Times are CPU seconds.")
for name in sys.argv[1:] or SUITES:
    if name not in SUITES:
        sys.exit(f"Choose from: {', '.join(SUITES)}")
    print(f"\n{name}")
    importlib.import_module(f"benchmarks.{name}").main()
