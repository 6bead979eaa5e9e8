"""Which saved trials a sweep may use."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from edgeproof.market.candles.series import columns_of
from edgeproof.market.history.files import History
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.validation.sweeps.grid import Combination, digest
from edgeproof.validation.sweeps.store import TrialStore
from edgeproof.validation.sweeps.trials import Clock, SweepTerms, Trial

# These limit the calls, and change no answer.
_MODEL_LIMITS = {"offline", "fresh", "budget_usd", "max_calls", "model_timeout_seconds", "model_retries"}


def identity(base: Strategy, terms: SweepTerms, clock: Clock) -> str:
    """A hash of all that decides a result, but for the parameters."""
    data, model = terms.data, terms.model
    hashes: object
    if isinstance(data, History):
        hashes = data.fingerprints()
    elif isinstance(data, Snapshots):
        hashes = data.fingerprint
    else:
        hashes = {symbol: columns_of(candles).fingerprint for symbol, candles in data.items()}
    # One file can make several strategies of one function.
    name = base.source[1] if isinstance(base, FunctionStrategy) and base.source else None
    code = version("edgeproof"), base.kind, base.fields().get("code"), name
    asked = model and model.settings.model_dump(exclude=_MODEL_LIMITS)
    return digest([code, hashes, clock, terms.period.has_end, terms.setup().settings, asked])


def saved_trials(store: TrialStore, combinations: Sequence[Combination], terms: SweepTerms) -> dict[str, Trial]:
    saved = {each.key: store.get(each.key) for each in combinations}
    return {key: trial for key, trial in saved.items() if trial and _serves(trial, terms)}


def _serves(trial: Trial, terms: SweepTerms) -> bool:
    """Whether a saved trial did all that is asked now."""
    return not terms.export_dir or bool(trial.chunk and (terms.export_dir / Path(trial.chunk).name).is_file())
