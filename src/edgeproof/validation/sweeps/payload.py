"""A sweep's strategy and data, packed for another process."""

import io
import pickle
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.snapshots.files import row_fetcher
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.strategies.base import Definition
from edgeproof.strategies.loading import from_rules
from edgeproof.strategies.signals.arrays.strategy import remembering
from edgeproof.strategies.signals.strategy import SignalStrategy
from edgeproof.validation.sweeps.trials import Clock, Runner, SweepTerms


@dataclass(frozen=True)
class WorkerPayload:
    name: str
    definition: Definition
    code: str | None
    terms: SweepTerms
    clock: Clock
    release: str = field(default_factory=lambda: version("edgeproof"))

    def pack(self) -> bytes:
        _Packer(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(self)
        return buffer.getvalue()

    def runner(self, folder: Path) -> Runner:
        """`folder` holds the definition's files."""
        if (own := version("edgeproof")) != self.release:
            raise InputError(f"A worker has edgeproof {own}, and this machine has {self.release}. Install the same.")
        base = from_rules(folder / f"{self.name}.toml", self.definition.rules).named(self.name)
        if base.fields().get("code") != self.code:
            raise InputError(f"The code of {self.name} changed after it was loaded. Run the sweep again.")
        if isinstance(base, SignalStrategy):
            from edgeproof.execution.kernel.compiling.compiled import compiled_advance

            # Now, so that no sweep waits for it. The main process has filled this machine's cache.
            compiled_advance()
        return Runner(remembering(base, light=True), self.terms, self.clock)


class _Packer(pickle.Pickler):
    """Builds market data anew, so that it is read-only on the other side too, and leaves its caches behind."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CandleColumns):
            return CandleColumns, tuple(getattr(value, each.name) for each in fields(value))
        if isinstance(value, Snapshots):
            kept = {each.name: getattr(value, each.name) for each in fields(value) if each.name != "fetch_row"}
            return _snapshots, (kept,)
        return NotImplemented


def _snapshots(values: dict[str, Any]) -> Snapshots:
    return Snapshots(**values, fetch_row=row_fetcher(values["source"]))
