"""The few questions that we ask a JSON-RPC node. All of them only read."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from edgeproof.errors import ServiceError
from edgeproof.market.clock import SECOND
from edgeproof.sources.chain.events import Log
from edgeproof.sources.http import HttpClient, HttpError

Topics = Sequence[Sequence[str] | None]  # for each place, the topics allowed there, or None for any

_BATCH = 5  # Each call in a batch counts against the rate limit, so a large one would be a burst.
_INTERPOLATIONS = 8
# Nodes share no code for these refusals.
_TOO_MUCH = re.compile(r"exceed|are allowed|range|too (many|large|big)|more than|limited to|timed? ?out", re.I)
_TOO_OFTEN = re.compile(r"\brate|too many requests|quota|capacity", re.I)


class Block(NamedTuple):
    number: int
    time: int
    hash: str


class _TooMuchError(ServiceError):
    """A smaller question might be answered."""


class Node:
    def __init__(self, service: HttpClient) -> None:
        self._service = service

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
        """Those of blocks `first` to `last`, in order. A range that the node refuses is halved."""
        if first > last:
            return []
        query = {"fromBlock": hex(first), "toBlock": hex(last), "topics": topics}
        try:
            found = self._call("eth_getLogs", query | ({"address": emitters} if emitters else {}))
        except _TooMuchError:
            if first == last:
                raise
            middle = (first + last) // 2
            return self.logs(first, middle, topics, emitters) + self.logs(middle + 1, last, topics, emitters)
        with _reading():
            return sorted(_log(entry) for entry in found if not entry.get("removed"))

    def _call(self, method: str, *params: object) -> Any:
        return self._calls(method, [params])[0]

    def _calls(self, method: str, params: Sequence[Sequence[object]]) -> list[Any]:
        calls = [{"jsonrpc": "2.0", "id": id, "method": method, "params": each} for id, each in enumerate(params)]
        results = []
        for at in range(0, len(calls), _BATCH):
            batch = calls[at : at + _BATCH]
            reply = self._post(batch)
            with _reading():
                replies = {each.get("id"): each for each in (reply if isinstance(reply, list) else [reply])}
                for each in replies.values():
                    if error := each.get("error"):
                        raise _refusal(method, error)
                results += [replies[call["id"]]["result"] for call in batch]
        return results

    def _post(self, batch: Sequence[object]) -> Any:
        try:
            return self._service.post("", batch if len(batch) > 1 else batch[0])
        except HttpError as error:
            if error.status in (400, 413) and _is_too_much(error.body.decode(errors="replace")):
                raise _TooMuchError(str(error)) from None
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


def _is_too_much(message: str) -> bool:
    return bool(_TOO_MUCH.search(message) and not _TOO_OFTEN.search(message))


def _refusal(method: str, error: Any) -> ServiceError:
    """The node's own words stay out of the message, as they may echo a key."""
    refused = f"The chain's node refused {method} (code {int(error['code'])})"
    if _is_too_much(error["message"]):
        return _TooMuchError(f"{refused} as too large, even for one block. Use a node with higher limits.")
    if _TOO_OFTEN.search(error["message"]):
        return ServiceError(f"{refused} for its rate limit. Lower rpc_calls_per_second.")
    return ServiceError(f"{refused}.")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ServiceError("The chain's node sent a reply that cannot be read. Check rpc_url.") from None
