"""The `token_filter` kind."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from edgeproof.errors import InputError, validated
from edgeproof.market.snapshots.files import number_columns, read_snapshots, row_fetcher
from edgeproof.market.snapshots.series import USUAL_SPACING, FieldKind, Snapshots
from edgeproof.strategies.base import GateTerms, Setup, Strategy
from edgeproof.strategies.rules import RulesStrategy
from edgeproof.strategies.tokens.replay import TokenReplay
from edgeproof.strategies.tokens.rules import TokenRules

_NO_FUNDING = "A token filter trades in pools, which charge none."


class TokenFilter(RulesStrategy[TokenRules]):
    kind = "token_filter"
    gate_terms = GateTerms(window_days=1, margin_pct=1, must_trade=True)

    @classmethod
    def of(cls, path: Path, fields: Mapping[str, Any]) -> Self:
        return cls(path.stem, validated(TokenRules, fields, where=str(path), what="field"))

    def replay(self, setup: Setup) -> TokenReplay:
        if setup.symbol:
            raise InputError(
                'A token filter takes no symbol. To pick tokens, add a filter: token = { one_of = ["..."] }.'
            )
        setup.refuse_funding(_NO_FUNDING)
        try:
            return self._replay(setup, self.rules)
        except InputError:
            if not setup.exits_only:
                raise
        # A column that the rules lack must not keep a held token from its stop and its target.
        replay = self._replay(setup, self.rules.model_copy(update={"filters": {}, "rank_by": "price_usd"}))
        replay.trader.rotates = False
        return replay

    def _replay(self, setup: Setup, rules: TokenRules) -> TokenReplay:
        data, columns = setup.data, rules.columns
        if isinstance(data, Snapshots) and columns.items() <= data.kinds.items():
            snapshots = data.within(setup.period)
        else:
            snapshots = read_snapshots(data.source if isinstance(data, Snapshots) else data, columns, setup.period)
        return TokenReplay(self.name, rules, snapshots, setup)

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[Snapshots, int]:
        setup.refuse_funding(_NO_FUNDING)
        extra: dict[str, FieldKind] = dict.fromkeys(number_columns(setup.data), "number") if peers is None else {}
        for peer in peers or ():
            extra |= peer.rules.columns if isinstance(peer, TokenFilter) else {}
        try:
            snapshots = read_snapshots(setup.data, extra | self.rules.columns, setup.period)
        except InputError:
            # A peer with a bad column fails later, and alone.
            snapshots = read_snapshots(setup.data, self.rules.columns, setup.period)
        return snapshots, int(snapshots.times[-1])

    def filterable(self, frozen: Snapshots) -> list[str]:
        return [name for name, kind in frozen.kinds.items() if kind == "number"]

    def entry_facts(self, data: Any) -> Callable[[int, str], Mapping[str, Any]]:
        fetch = row_fetcher(data)
        # A bot's own record of a trade is stamped a little after the snapshot that led to it.
        return lambda time, token: fetch(time, token, USUAL_SPACING)
