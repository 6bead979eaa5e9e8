"""What a step's own logs do not say: where a token came from, when, and who bought it."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from edgeproof.errors import ServiceError
from edgeproof.sources.chain import events
from edgeproof.sources.chain.events import Log, as_address, as_topic
from edgeproof.sources.chain.ledger import Ledger, Token
from edgeproof.sources.chain.node import Node, Topics
from edgeproof.sources.chain.settings import ChainSettings

_NAMES_A_CALL = 500


def dollar_pools(node: Node, settings: ChainSettings, last_block: int) -> list[Log]:
    """The openings of all pools between ETH and USDG."""
    # A pool's currencies are in the order of their addresses.
    pairs = (sorted(map(as_topic, (eth, settings.usdg_address))) for eth in (events.ETH, settings.weth_address))
    queries: list[Topics] = [[[events.INITIALIZE], None, [first], [second]] for first, second in pairs]
    return sorted(log for topics in queries for log in node.logs(0, last_block, topics, [settings.v4_pool_manager]))


def origins(node: Node, settings: ChainSettings, ledger: Ledger, logs: Sequence[Log]) -> tuple[list[Log], set[str]]:
    """Earlier logs that introduce the unknown curves and pools in `logs`, and the names of those asked about.

    Without them we would miss every token that is older than the ledger, or that comes back from the dead.
    """

    def earlier(emitter: str, topics: Topics, names: Collection[str]) -> list[Log]:
        last, wanted = ledger.block.number, sorted(map(as_topic, names))
        first = max(last - settings.chain_lookback_blocks + 1, 0)
        chunks = (wanted[at : at + _NAMES_A_CALL] for at in range(0, len(wanted), _NAMES_A_CALL))
        return [log for chunk in chunks for log in node.logs(first, last, [*topics, chunk], [emitter])]

    factory, hook = settings.pons_factory, settings.pons_hook
    launches = _only(logs, factory, events.LAUNCHED)
    curves = {log.emitter for log in logs if log.topic(0) in (events.BUY, events.SELL)}
    curves -= {*ledger.curves, *ledger.strangers, *(as_address(log.topic(2)) for log in launches)}
    registrations = _only(logs, hook, events.REGISTERED)
    pools = {log.topic(1) for log in _only(logs, hook, events.HOOK_FEE)}
    pools -= {*ledger.pools, *ledger.strangers, *(log.topic(1) for log in registrations)}

    found = earlier(hook, [[events.REGISTERED]], pools)
    found += earlier(settings.v4_pool_manager, [[events.INITIALIZE, events.LIQUIDITY]], pools)
    tokens = {as_address(log.words(1)[0]) for log in registrations + _only(found, hook, events.REGISTERED)}
    tokens -= {*ledger.tokens, *(as_address(log.topic(1)) for log in launches)}
    found += earlier(factory, [[events.LAUNCHED]], tokens) + earlier(factory, [[events.LAUNCHED], None], curves)
    return sorted(found), curves | pools


def find_launch_times(node: Node, tokens: Collection[Token]) -> None:
    """From headers, since the time on a log can be zero."""
    undated = [token for token in tokens if token.traded and token.launch_time is None]
    times = {block.number: block.time for block in node.blocks(sorted({token.launch_block for token in undated}))}
    for token in undated:
        token.launch_time = times[token.launch_block]


def find_buyers(node: Node, tokens: Collection[Token], budget: int) -> None:
    """Looks up senders, as a log may name a router. A token needs all of its own, so the cheapest go first."""
    wanted: dict[str, None] = {}
    pending = ([name for step in token.last_hour for name in step.bought_by_transaction] for token in tokens)
    for transactions in sorted(pending, key=len):
        wanted |= dict.fromkeys(transactions[: budget - len(wanted)])
    senders: dict[str, str] = {}
    with suppress(ServiceError):  # Prices are still good, and the next snapshot asks again.
        senders = node.senders(list(wanted))
    for step in (step for token in tokens for step in token.last_hour):
        for name in [name for name in step.bought_by_transaction if name in senders]:
            before = step.bought_by_wallet.get(senders[name], 0.0)
            step.bought_by_wallet[senders[name]] = before + step.bought_by_transaction.pop(name)


def _only(logs: Sequence[Log], emitter: str, topic: str) -> list[Log]:
    return [log for log in logs if log.emitter == emitter and log.topic(0) == topic]
