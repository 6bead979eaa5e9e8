"""What the person who starts the server decides, and no tool can change."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError
from edgeproof.market.clock import NEVER
from edgeproof.strategies.base import COST_RULES
from edgeproof.strategies.freqtrade.config import read_config
from edgeproof.strategies.loading import from_rules, read_rules, read_toml, strategy_path
from edgeproof.trials.ledger import TrialLedger

_KINDS_WITH_CODE = ("signal", "engine")


@dataclass
class RefereeTerms:
    home: Path
    flags: Mapping[str, Any]  # for every command that runs a strategy: the data, how to read it, and the costs
    cost_rules: Mapping[str, float]  # those of `COST_RULES` that are not to have their defaults
    timeout_seconds: float

    def __post_init__(self) -> None:
        self._files, (self.seal, self._newest_trial) = self._read_files(), self._read_ledger()

    def check_workspace(self) -> None:
        """An agent that can edit a strategy can edit the files beside it, so they are held to what they were."""
        restart = "The user must check that, and start `edgeproof mcp` again."
        if self._read_files() != self._files:
            raise InputError(f"edgeproof.toml or the bot's config has changed since this server started. {restart}")
        seal, newest_trial = self._read_ledger()
        if self.seal is not None and self.seal < (NEVER if seal is None else seal):
            raise InputError(f"The seal has been lifted since this server started. {restart}")
        if newest_trial < self._newest_trial:
            raise InputError(f"The ledger has lost trials since this server started. {restart}")
        self.seal, self._newest_trial = seal, newest_trial

    def check_strategy(self, reference: str) -> None:
        """Refuses a rules file that sets its own costs. It runs none of the strategy's code."""
        path, _ = strategy_path(reference)
        if path.suffix.lower() == ".py":
            return
        rules = read_rules(path)
        if rules.get("config") and not self.flags.get("config"):
            raise InputError(
                f"{path}: its config could set the fee. The user must give it to `edgeproof mcp --config`."
            )
        if rules.get("kind") in _KINDS_WITH_CODE:
            return
        strategy = from_rules(path, rules)
        for name in strategy.fields().keys() & COST_RULES:
            wanted = strategy.with_params({name: self.cost_rules.get(name)}).fields()[name]
            if strategy.fields()[name] != wanted:
                raise InputError(
                    f"{path}: {name} is a cost, and must be {wanted:g} here. "
                    f"Only the user can change that, with `edgeproof mcp --{name.replace('_', '-')}`."
                )

    def _read_files(self) -> str:
        """As text, since a NaN never equals itself."""
        settings, config = self.home / "edgeproof.toml", self.flags.get("config")
        return repr([read_toml(settings) if settings.exists() else {}, config and read_config(config)])

    def _read_ledger(self) -> tuple[int | None, int]:
        """The seal, and the number of the newest trial."""
        with TrialLedger(self.home, create=False) as ledger:
            seal, newest = ledger.seal, ledger.latest(1)
        require_ledger({warning.code: warning for warning in ledger.warnings})
        return seal, newest[0]["number"] if newest else 0


def require_ledger(warnings: Mapping[str, str]) -> None:
    """`warnings` are by code. A command goes on without its ledger, but a referee gives no result that is uncounted."""
    if text := warnings.get("ledger_unusable"):
        raise InputError(text)
