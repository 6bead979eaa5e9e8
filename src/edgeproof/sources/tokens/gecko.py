"""The gecko source: GeckoTerminal finds tokens, DexScreener prices them in bulk, and GoPlus vets them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from edgeproof.errors import ServiceError
from edgeproof.market.clock import HOUR, MINUTE, SECOND
from edgeproof.notices import Notice
from edgeproof.sources.http import HttpClient
from edgeproof.sources.tokens import dexscreener, geckoterminal, goplus
from edgeproof.sources.tokens.fields import Row, batches, frame_of
from edgeproof.sources.tokens.settings import Chain, RecordSettings
from edgeproof.sources.tokens.watchlist import Watched, load_watchlist, save_watchlist

_TIMEOUT = 10 * SECOND
_WATCHED_FOR = HOUR  # a new token that has not qualified yet
_RECHECKED_AFTER = 15 * MINUTE
_DUST_USD = 1000.0
_CHECKS_BETWEEN_CALLS = 2


class GeckoSource:
    name = "gecko"

    def __init__(
        self, settings: RecordSettings, state_folder: Path, clock: Callable[[], int], sleep: Callable[[float], object]
    ) -> None:
        self._settings, self._clock, self._sleep = settings, clock, sleep
        self._chains = {chain.name: chain for chain in settings.chains}
        self._path = state_folder / "watchlist.json"
        self._watched = load_watchlist(self._path)
        self._gecko = self._service(
            "GeckoTerminal", settings.gecko_url, settings.gecko_calls_per_minute, geckoterminal.HEADERS
        )
        self._dex = self._service("DexScreener", settings.dexscreener_url, settings.dexscreener_calls_per_minute)
        self._goplus = self._service("GoPlus", settings.goplus_url, settings.goplus_calls_per_minute)
        # The rest belongs to the poll in hand.
        self._time = self._deadline = 0
        self._pools: dict[str, dict[str, Row]] = {}
        self._problems: dict[Notice, None] = {}
        self._goplus_failed = False

    def snapshot(self, time: int, followed: Collection[str]) -> pl.DataFrame:
        # The last call must be able to time out within the allowance.
        self._time, self._deadline = time, time + round(self._settings.poll_allowance_seconds * SECOND) - _TIMEOUT
        self._pools, self._problems, self._goplus_failed = defaultdict(dict), {}, False
        ours = {token for token in followed if token.partition(":")[0] in self._chains}
        self._watched = {
            token: facts
            for token, facts in self._watched.items()
            if token.partition(":")[0] in self._chains
            and (token in ours or facts.trading or time - facts.found <= _WATCHED_FOR)
        }
        for chain in self._chains.values():
            with self._tolerating():
                self._discover(chain)
        self._ask_dexscreener(ours | self._watched.keys())
        unreached = self._ask_geckoterminal(ours)
        rows = {token: self._row(token) for token in list(self._pools)}
        self._ask_goplus(len(rows))
        if not rows and self._problems:
            raise ServiceError(" ".join(self.take_notes()))

        for token, facts in self._watched.items():
            facts.trading = self._trading(token)
        save_watchlist(self._watched, self._path)
        if missed := sorted(unreached & ours):
            text = f"Followed tokens that it could not ask about: {len(missed):,}."
            self._problems[Notice("tokens_not_reached", text)] = None
        return frame_of(
            [
                *(row | self._watched[token].security_at(time) for token, row in rows.items()),
                *({"token": token, "missed": True} for token in missed),
            ]
        )

    def take_notes(self) -> list[Notice]:
        notes, self._problems = list(self._problems), {}
        return notes

    def close(self) -> None:
        for service in (self._gecko, self._dex, self._goplus):
            service.close()

    def _discover(self, chain: Chain) -> None:
        had = {facts.pool for facts in self._watched.values()}
        for page in range(1, self._settings.gecko_pages + 1):
            rows = geckoterminal.new_pools(self._in_time(self._gecko), chain, page)
            self._keep(rows)
            # Pools are listed up to minutes late, so one that we had does not mean that we have all older ones.
            if not rows or (rows[-1]["pool"] in had and self._time - rows[-1].get("created", 0) > 10 * MINUTE):
                break
            self._ask_goplus(_CHECKS_BETWEEN_CALLS)
        self._keep(geckoterminal.trending_pools(self._in_time(self._gecko), chain))

    def _ask_dexscreener(self, tokens: set[str]) -> None:
        with self._tolerating():
            for chain, batch in self._batches(tokens, dexscreener.BATCH):
                rows = dexscreener.pairs_of(self._in_time(self._dex), chain, batch)
                # It lacks launchpad curves, and may show a dust pool with a wild price in their place.
                self._keep([row for row in rows if self._is_main(row) or row.get("depth_usd", 0) >= _DUST_USD])

    def _ask_geckoterminal(self, followed: set[str]) -> set[str]:
        """Asks about the tokens that still lack a row, and gives those that it did not get to."""
        waiting = (followed | self._watched.keys()) - self._pools.keys()
        with self._tolerating():
            for chain, batch in self._batches(waiting & self._watched.keys(), geckoterminal.BATCH):
                pools = [self._watched[token].pool for token in batch]
                rows = geckoterminal.named_pools(self._in_time(self._gecko), chain, pools)
                self._keep(rows)
                waiting -= set(batch)
                self._ask_goplus(_CHECKS_BETWEEN_CALLS)
        return waiting - self._pools.keys()

    def _ask_goplus(self, most: int) -> None:
        """Called between GeckoTerminal's calls too, in time that its rate limit would leave idle."""
        due = [
            token
            for token in self._pools
            if self._chains[token.partition(":")[0]].goplus_id
            and self._trading(token)
            and self._time - self._watched[token].asked >= (_RECHECKED_AFTER if self._watched[token].security else 1)
        ]
        for token in sorted(due, key=lambda token: (self._watched[token].asked, token))[:most]:
            if self._goplus_failed:
                return
            chain, _, address = token.partition(":")
            self._goplus_failed = True
            with self._tolerating():
                security = goplus.security_of(self._in_time(self._goplus), self._chains[chain].goplus_id or "", address)
                self._watched[token].asked, self._goplus_failed = self._time, False
                self._watched[token].learn(self._time, security)

    def _batches(self, tokens: set[str], size: int) -> list[tuple[Chain, list[str]]]:
        """First those that were trading, since rules may hold them. Then those that have waited longest."""

        def turn(token: str) -> tuple[bool, int, str]:
            facts = self._watched.get(token)
            return (not facts.trading, facts.seen, token) if facts else (False, 0, token)

        ranked = sorted(tokens, key=turn)
        parts = [
            (chain, list(batch))
            for name, chain in self._chains.items()
            for batch in batches([token for token in ranked if token.partition(":")[0] == name], size)
        ]
        return sorted(parts, key=lambda part: turn(part[1][0]))

    def _keep(self, rows: list[Row]) -> None:
        for row in rows:
            facts = self._watched.setdefault(row["token"], Watched(row["pool"], self._time))
            facts.created = min(filter(None, (facts.created, row.get("created"))), default=None)
            facts.untaxed_contract |= row.get("dex", "").startswith("pons")
            # Anyone can open a second pool for a token, at any price.
            if self._is_main(row) or row.get("depth_usd", 0) >= _DUST_USD:
                pools = self._pools[row["token"]]
                pools[row["pool"]] = pools.get(row["pool"], {}) | row

    def _is_main(self, row: Row) -> bool:
        return row["token"] in self._watched and bool(self._watched[row["token"]].pool == row["pool"])

    def _deepest(self, token: str) -> Row:
        return max(self._pools[token].values(), key=lambda row: ("price_usd" in row, row.get("depth_usd", 0)))

    def _trading(self, token: str) -> bool:
        return token in self._pools and self._deepest(token).get("trades_1h", 0) >= self._settings.min_trades_1h

    def _row(self, token: str) -> Row:
        row, facts = dict(self._deepest(token)), self._watched[token]
        facts.pool, facts.seen = row.pop("successor", row["pool"]), self._time
        row.pop("created", None)
        return row | {"age_minutes": facts.created and max(self._time - facts.created, 0) / MINUTE}

    def _service(
        self, name: str, url: str, calls_per_minute: float, headers: dict[str, str] | None = None
    ) -> HttpClient:
        def sleep(seconds: float) -> None:
            self._check_time(name, seconds * SECOND)
            self._sleep(seconds)

        return HttpClient(
            name,
            url,
            calls_per_minute=calls_per_minute,
            headers=headers,
            sleep=sleep,
            clock=lambda: self._clock() / SECOND,
            attempts=3,
            timeout_seconds=_TIMEOUT / SECOND,
            max_megabytes=10,
        )

    def _in_time(self, service: HttpClient) -> HttpClient:
        self._check_time(service.name, 0)
        return service

    def _check_time(self, name: str, wait: float) -> None:
        if self._clock() + wait >= self._deadline:
            raise ServiceError(f"The poll's time ran out before {name} had been asked everything.")

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        """One service's failure leaves the others' answers."""
        try:
            yield
        except ServiceError as error:
            self._problems[Notice("service_failed", str(error))] = None
