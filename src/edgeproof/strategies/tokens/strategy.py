"""The `token_filter` kind."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from edgeproof.errors import InputError, validated
from edgeproof.market.snapshot_files import read_snapshots
from edgeproof.strategies.base import Setup
from edgeproof.strategies.rules import RulesStrategy
from edgeproof.strategies.tokens.replay import TokenReplay
from edgeproof.strategies.tokens.rules import TokenRules


class TokenFilter(RulesStrategy[TokenRules]):
    @classmethod
    def of(cls, path: Path, fields: Mapping[str, Any]) -> Self:
        return cls(path.stem, validated(TokenRules, fields, where=str(path), what="field"))

    def replay(self, setup: Setup) -> TokenReplay:
        if setup.symbol:
            raise InputError(
                'A token filter takes no symbol. To pick tokens, add a filter: token = { one_of = ["..."] }.'
            )
        snapshots = read_snapshots(setup.data, self.rules.columns, setup.period)
        return TokenReplay(self.name, self.rules, snapshots, setup)
