"""The few questions that we ask a JSON-RPC node. All of them only read."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from edgeproof.errors import ServiceError
from edgeproof.market.clock import SECOND
from edgeproof.sources.chain import rpc
from edgeproof.sources.chain.events import Log
from edgeproof.sources.http import HttpClient
from edgeproof.sources.refusals import HttpError, PauseError

Topics = Sequence[Sequence[str] | None]  # for each place, the topics allowed there, or None for any

_BATCH = 5  # Each call in a batch counts against the rate limit, so a large one would be a burst.
_INTERPOLATIONS = 8
_TOO_LARGE = "as too large, even for one block. Use a node with higher limits."


class Block(NamedTuple):
    number: int
    time: int
    hash: str


class _Query(NamedTuple):
    topics: Topics
    emitters: Sequence[str]

    @property
    def shape(self) -> tuple[bool, bool]:
        """Nodes allow fewer blocks to a query that names no emitter, and to one with several values in a place."""
        return bool(self.emitters), any(len(values or ()) > 1 for values in (self.emitters, *self.topics))

    def singly(self) -> Iterator["_Query"]:
        """Queries with one value in each place, which together ask the same."""
        places = (
            [[value] for value in dict.fromkeys(values or ())] or [[]] for values in (self.emitters, *self.topics)
        )
        return (_Query([each or None for each in topics], emitter) for emitter, *topics in itertools.product(*places))


class _TooWideError(Exception):
    """The node has a limit on blocks that the plan did not allow for."""


class Node:
    def __init__(self, service: HttpClient) -> None:
        self._service = service
        self._most_blocks: dict[tuple[bool, bool], int] = {}  # by a query's shape, as learnt from refusals

    def chain_id(self) -> int:
        with _reading():
            return int(self._call("eth_chainId"), 16)

    def gas_price_wei(self) -> int:
        with _reading():
            return int(self._call("eth_gasPrice"), 16)

    def head(self) -> Block:
        with _reading():
            return _block(self._call("eth_getBlockByNumber", "latest", False))

    def block(self, number: int) -> Block:
        return self.blocks([number])[0]

    def blocks(self, numbers: Sequence[int]) -> list[Block]:
        headers = self._calls("eth_getBlockByNumber", [[hex(number), False] for number in numbers])
        with _reading():
            return [_block(header) for header in headers]

    def senders(self, transactions: Sequence[str]) -> dict[str, str]:
        """Leaves out any that the node does not know."""
        found = self._calls("eth_getTransactionByHash", [[name] for name in transactions])
        with _reading():
            return {name: body["from"].lower() for name, body in zip(transactions, found, strict=True) if body}

    def last_before(self, time: int, low: Block, high: Block) -> Block:
        """The last block stamped before `time`, from `low` to `high`; `low` if there is none.

        Stamps are rounded down to seconds, so a block stamped `time` itself may have come after it.
        """
        if high.time < time:
            return high
        for attempt in itertools.count():
            if low.time >= time or high.number - low.number <= 1:
                break
            # Blocks come evenly as a rule. Halving now and then bounds the search where they do not.
            halve = attempt >= _INTERPOLATIONS and attempt % 2
            share = 0.5 if halve else (time - SECOND / 2 - low.time) / (high.time - low.time)
            guess = low.number + round(share * (high.number - low.number))
            middle = self.block(min(max(guess, low.number + 1), high.number - 1))
            low, high = (middle, high) if middle.time < time else (low, middle)
        return low

    def logs(self, first: int, last: int, topics: Topics, emitters: Sequence[str] = ()) -> list[Log]:
        """Those of blocks `first` to `last`, in order, in as few calls as the node's known limits allow."""
        whole, blocks = _Query(topics, emitters), last - first + 1
        if blocks <= 0:
            return []

        def span(query: _Query) -> int:
            return self._most_blocks.get(query.shape, blocks)

        def calls(queries: list[_Query]) -> int:
            return sum(math.ceil(blocks / span(query)) for query in queries)

        while True:
            with suppress(_TooWideError):
                return sorted(
                    log
                    for query in min([whole], list(whole.singly()), key=calls)
                    for start in range(first, last + 1, span(query))
                    for log in self._logs(query, start, min(start + span(query) - 1, last))
                )

    def _logs(self, query: _Query, first: int, last: int) -> list[Log]:
        """A range that holds too many is halved."""
        terms = {"fromBlock": hex(first), "toBlock": hex(last), "topics": query.topics}
        try:
            found = self._call("eth_getLogs", terms | ({"address": query.emitters} if query.emitters else {}))
        except rpc.TooMuchError as refusal:
            if first == last:
                raise
            middle = (first + last) // 2
            if refusal.is_too_wide:
                named = refusal.most_blocks
                self._most_blocks[query.shape] = named if named and named <= last - first else middle - first + 1
                raise _TooWideError from None
            return self._logs(query, first, middle) + self._logs(query, middle + 1, last)
        with _reading():
            return [_log(entry) for entry in found if not entry.get("removed")]

    def _call(self, method: str, *params: object) -> Any:
        return self._calls(method, [params])[0]

    def _calls(self, method: str, params: Sequence[Sequence[object]]) -> list[Any]:
        calls = [{"jsonrpc": "2.0", "id": id, "method": method, "params": each} for id, each in enumerate(params)]
        results = []
        for at in range(0, len(calls), _BATCH):
            batch = calls[at : at + _BATCH]
            reply = self._post(method, batch)
            with _reading():
                replies = {each.get("id"): each for each in (reply if isinstance(reply, list) else [reply])}
                for each in replies.values():
                    if error := each.get("error"):
                        raise _refusal(method, error)
                results += [replies[call["id"]]["result"] for call in batch]
        return results

    def _post(self, method: str, batch: Sequence[object]) -> Any:
        status_of = rpc.status_of_logs if method == "eth_getLogs" else rpc.status_of
        try:
            return self._service.post("", batch if len(batch) > 1 else batch[0], status_of)
        except HttpError as error:
            if error.status in (400, 413) and rpc.is_too_much(words := error.body.decode(errors="replace")):
                raise rpc.TooMuchError(f"The chain's node refused {method} {_TOO_LARGE}", words) from None
            if error.status == 429 and not isinstance(error, PauseError):
                raise ServiceError(f"{error} For its rate limit, lower rpc_calls_per_second.") from None
            raise
        finally:
            self._service.charge(len(batch) - 1)


def _block(header: Any) -> Block:
    if header is None:
        raise ServiceError("The chain's node lacks a block that it should have. It may be behind, or pruned.")
    return Block(int(header["number"], 16), int(header["timestamp"], 16) * SECOND, header["hash"])


def _log(entry: Any) -> Log:
    place = int(entry["blockNumber"], 16), int(entry["logIndex"], 16)
    return Log(*place, entry["address"].lower(), entry["topics"], entry["data"], entry["transactionHash"])


def _refusal(method: str, error: Any) -> ServiceError:
    """The node's own words stay out of the message, as they may echo a key."""
    refused = f"The chain's node refused {method} (code {int(error['code'])})"
    if rpc.is_too_much(error["message"]):
        return rpc.TooMuchError(f"{refused} {_TOO_LARGE}", error["message"])
    return ServiceError(f"{refused}.")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ServiceError("The chain's node sent a reply that cannot be read. Check rpc_url.") from None
