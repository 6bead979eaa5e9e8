"""Decides where a sweep's combinations run: in this process, on all cores, or on a cluster."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from pathlib import Path

from edgeproof.errors import InputError
from edgeproof.strategies.base import Definition
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.strategies.signals.arrays.strategy import ArrayStrategy
from edgeproof.validation.sweeps.cores import core_count, on_cores
from edgeproof.validation.sweeps.grid import Combination, Params
from edgeproof.validation.sweeps.payload import WorkerPayload
from edgeproof.validation.sweeps.trials import Batch, Outcomes, Runner

_BATCH = 8


def run_all(
    runner: Runner,
    definition: Definition | None,
    combinations: Sequence[Combination],
    workers: int | None,
    scheduler: str | None,
) -> Generator[Outcomes, None, None]:
    """Each batch's outcomes, as they finish."""
    batches = _batches(combinations)
    base, workers = runner.base, min(workers or core_count(), len(batches))
    # One process keeps one budget for the model.
    if not (definition and batches) or runner.terms.model or (scheduler is None and workers == 1):
        return (runner.run(batch) for batch in batches)
    payload = WorkerPayload(base.name, definition, base.fields().get("code"), runner.terms, runner.clock)
    if scheduler is None:
        folder = base.source[0].parent if isinstance(base, FunctionStrategy) and base.source else Path()
        return on_cores(runner, payload, folder, batches, workers)
    try:
        from edgeproof.validation.sweeps.cluster import on_cluster
    except ImportError:
        raise InputError("--scheduler needs Dask. Run: pip install 'dask[distributed]'") from None
    return on_cluster(scheduler, payload, batches)


def _batches(combinations: Sequence[Combination]) -> list[Batch]:
    """Those that share their signals go together, so that a worker computes them once."""
    groups: dict[str, dict[str, Params]] = defaultdict(dict)
    for each in combinations:
        shared = each.strategy.signals_key if isinstance(each.strategy, ArrayStrategy) else each.key
        groups[shared][each.key] = each.params
    lists = [list(group.items()) for _, group in sorted(groups.items())]
    return [dict(items[at : at + _BATCH]) for items in lists for at in range(0, len(items), _BATCH)]
