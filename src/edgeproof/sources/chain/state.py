"""The ledger on disk. All of it can be read from the chain again, so a file that does not fit is ignored."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from edgeproof.sources.chain.ledger import Ledger
from edgeproof.sources.chain.settings import ChainSettings
from edgeproof.storage.atomic import write_bytes

VERSION = 1

_MEANING = {"chain_id", "pons_factory", "pons_hook", "v4_pool_manager", "weth_address", "usdg_address", "eth_usd_pools"}


@dataclass
class _SavedLedger:
    version: int
    settings: str
    ledger: Ledger


_FORMAT = TypeAdapter(_SavedLedger)


class StateFile:
    def __init__(self, folder: Path, settings: ChainSettings) -> None:
        self._path = folder / f"chain-{settings.chain_id}.json"
        self._settings = settings.model_dump_json(include=_MEANING)

    def load(self) -> Ledger | None:
        try:
            saved = _FORMAT.validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return None
        return saved.ledger if (saved.version, saved.settings) == (VERSION, self._settings) else None

    def save(self, ledger: Ledger) -> None:
        write_bytes(_FORMAT.dump_json(_SavedLedger(VERSION, self._settings, ledger)), self._path)
