"""One way to write any result to a folder."""

from __future__ import annotations

import os
from pathlib import Path

from edgeproof.ai_filters.train import FilterTrial
from edgeproof.errors import InputError
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.files import save_run
from edgeproof.reports.filter_files import save_trial
from edgeproof.reports.gate_files import save_gate
from edgeproof.reports.sweep_files import save_sweep
from edgeproof.results.run import Run
from edgeproof.validation.gate.judging import GateResult
from edgeproof.validation.sweeps.results import Sweep


def save(result: Run | Sweep | GateResult | FilterTrial, folder: str | os.PathLike[str]) -> Path:
    """Writes what the command's `--out` would, and returns the path of `report.html`."""
    match result:
        case Run():
            return save_run(result, folder)
        case Sweep():
            return save_sweep(result, folder)
        case GateResult():
            return save_gate(gate_document(result), Path(folder))
        case FilterTrial():
            return save_trial(result, folder)
    raise InputError(f"save takes the result of backtest, sweep, gate or ai_train, not a {type(result).__name__}.")
