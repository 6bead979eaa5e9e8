"""Which saved trials a sweep may use."""

from collections.abc import Sequence
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from edgeproof.market.candles.series import CandleColumns, columns_of
from edgeproof.market.clock import floor_time, parse_interval
from edgeproof.market.history.files import History
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.freqtrade.library import FrozenPairs
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.strategies.signals.arrays.strategy import ArrayStrategy
from edgeproof.strategies.signals.strategy import SignalStrategy
from edgeproof.trials.record import digest
from edgeproof.validation.sweeps.grid import Combination
from edgeproof.validation.sweeps.store import REVISION, TrialStore
from edgeproof.validation.sweeps.trials import Clock, SweepTerms, Trial

# These limit the calls, and change no answer.
_MODEL_LIMITS = {"offline", "fresh", "budget_usd", "max_calls", "model_timeout_seconds", "model_retries"}
# Any other setting is hashed only where it differs from its default, so that a new one leaves saved sweeps usable.
_ALWAYS_HASHED = {
    *("cash", "fee_bps", "slippage_bps", "maintenance_margin_pct"),
    *("order_timeout_minutes", "price_step", "quantity_step", "on_error"),
    *("gas_usd", "write_off_hours", "step_cap_bps", "bridge_bps", "chain_gas_usd", "coin_aliases"),
}


def store_path(folder: Path, base: Strategy, terms: SweepTerms, clock: Clock) -> Path:
    """The file that holds the trials on these terms."""

    def named(hashes: object) -> Path:
        return folder / f"{_identity(base, hashes, terms, clock)}.sqlite"

    if isinstance(terms.data, History):
        return named(terms.data.fingerprints())
    if isinstance(terms.data, Snapshots):
        return named(terms.data.fingerprint)
    markets = _markets(terms)
    if isinstance(terms.data, FrozenPairs):  # with the informative pairs
        markets |= {repr(key): columns for key, columns in terms.data.library.read.items()}
    path = named({symbol: columns.identity for symbol, columns in markets.items()})
    # Revision 0 could read neither the user's own columns nor funding, so it named its file without them.
    older = named({symbol: columns.fingerprint for symbol, columns in markets.items()})
    if older.exists() and not path.exists() and not any(columns.always_funded for columns in markets.values()):
        with closing(TrialStore(older)) as store:
            revisions = set(store.revisions().values())
        if revisions == {0}:
            with suppress(OSError):
                older.rename(path)
    return path


def _identity(base: Strategy, hashes: object, terms: SweepTerms, clock: Clock) -> str:
    """A hash of all that decides a result, but for the parameters."""
    # One file can make several strategies of one function.
    name = base.source[1] if isinstance(base, FunctionStrategy) and base.source else None
    code = version("edgeproof"), base.kind, base.fields().get("code"), name
    asked = terms.model and terms.model.settings.model_dump(exclude=_MODEL_LIMITS)
    settings = terms.setup().settings
    hashed = settings.model_dump(exclude_defaults=True) | settings.model_dump(include=_ALWAYS_HASHED)
    return digest([code, hashes, clock, terms.period.has_end, hashed, asked])


def _markets(terms: SweepTerms) -> dict[str, CandleColumns]:
    return {symbol: columns_of(candles) for symbol, candles in terms.data.items()}


def saved_trials(store: TrialStore, combinations: Sequence[Combination], terms: SweepTerms) -> dict[str, Trial]:
    """One that is left out runs again and replaces its own row, so it still counts once."""
    revisions = store.revisions()
    saved = {
        each.key: store.get(each.key)
        for each in combinations
        if each.key in revisions and (revisions[each.key] == REVISION or not _may_be_corrected(each.strategy, terms))
    }
    return {key: trial for key, trial in saved.items() if _serves(trial, terms)}


def _may_be_corrected(strategy: Strategy, terms: SweepTerms) -> bool:
    """Revision 0 ignored `trail_pct` on the entry candle, and kept `every` on the UTC grid whatever the candles."""
    if isinstance(strategy, ArrayStrategy):
        return bool(strategy.params.get("trail_pct")) or _is_off_grid(terms, strategy.every)
    if strategy.kind == "llm_signal":
        return _is_off_grid(terms, parse_interval(strategy.fields()["every"]))
    # Any of a callback's signals may have had a trail.
    return isinstance(strategy, SignalStrategy)


def _is_off_grid(terms: SweepTerms, every: int | None) -> bool:
    return every is not None and any(
        columns.boundaries(columns.time[:1], every)[0] != floor_time(int(columns.time[0]), every)
        for columns in _markets(terms).values()
    )


def _serves(trial: Trial, terms: SweepTerms) -> bool:
    """Whether a saved trial did all that is asked now. One whose model failed may do better after an outage."""
    if any(warning.code in ("model_failures", "model_unreliable") for warning in trial.warnings or ()):
        return False
    return not terms.export_dir or bool(trial.chunk and (terms.export_dir / Path(trial.chunk).name).is_file())
