"""A node with the limits and errors reported of Robinhood Chain's public one. It makes ten blocks a second."""

import bisect
from collections import Counter, deque

from edgeproof.market.clock import DAY, MINUTE, parse_time
from tests.sources.chain.contracts import wallet

START = parse_time("2026-09-14", "start")
GENESIS = START - 30 * DAY


def at(minute):
    return START + round(minute * MINUTE)


def block_at(minute):
    return (at(minute) - GENESIS) // 100


class RefusalError(Exception):
    """Its arguments are a code and a message."""


class StandIn:
    def __init__(self, clock=None):
        self.head = block_at(0)
        self.most_logs, self.most_blocks, self.most_blocks_by_address = 10_000, 30_000, 10_000_000
        self.most_blocks_with_choices = 100_000  # if there are several addresses, or several topics in one place
        self.refusal_status = 200
        self.logs, self.senders, self.forks = [], {}, []
        self.time_of = lambda number: (GENESIS + 100 * number) // 1000
        self.before = lambda method, params: None
        self.calls, self.ranges, self.throttled = Counter(), [], 0
        self._clock, self._recent = clock, deque()

    def send(self, minute, events, sender=0):
        """Adds one transaction."""
        number, name = block_at(minute), f"0x{len(self.senders):064x}"
        self.senders[name] = wallet(sender)
        for event in events:
            place = bisect.bisect_right(self.logs, number, key=_number)
            index = place - bisect.bisect_left(self.logs, number, key=_number)
            self.logs.insert(place, as_entry(event, number, index, name))

    def run_to(self, minute):
        self.head = block_at(minute)

    def reorg(self, minute):
        """Replaces the blocks from this minute on with empty ones."""
        self.forks.append(block_at(minute))
        self.logs = [log for log in self.logs if _number(log) < block_at(minute)]

    def answer(self, request):
        body = request.json
        if self._clock and self._is_too_fast(len(body) if isinstance(body, list) else 1):
            self.throttled += 1
            return 429, b"Too Many Requests"
        # The replies to a batch may come in any order.
        reply = [self._reply(call) for call in reversed(body)] if isinstance(body, list) else self._reply(body)
        return self.refusal_status if "error" in reply else 200, reply

    def candidates(self, first, last, query):
        return self.logs[
            bisect.bisect_left(self.logs, first, key=_number) : bisect.bisect(self.logs, last, key=_number)
        ]

    def sender(self, name):
        return self.senders.get(name)

    def _is_too_fast(self, calls):
        self._recent.extend([self._clock()] * calls)
        while self._recent[0] <= self._clock() - 1:
            self._recent.popleft()
        return len(self._recent) > 15

    def _reply(self, call):
        method, params = call["method"], call["params"]
        self.calls[method] += 1
        try:
            self.before(method, params)
            outcome = {"result": self._result(method, params)}
        except RefusalError as refusal:
            outcome = {"error": dict(zip(("code", "message"), refusal.args, strict=True))}
        return {"jsonrpc": "2.0", "id": call["id"], **outcome}

    def _result(self, method, params):
        match method:
            case "eth_chainId":
                return hex(4663)
            case "eth_gasPrice":
                return hex(85_000_000)
            case "eth_getBlockByNumber":
                return self._header(self.head if params[0] == "latest" else int(params[0], 16))
            case "eth_getTransactionByHash":
                return self.sender(params[0]) and {"from": self.sender(params[0])}
            case "eth_getLogs":
                return self._logs(params[0])
        raise RefusalError(-32601, f"the method {method} does not exist")

    def _header(self, number):
        if number > self.head:
            return None
        fork = sum(start <= number for start in self.forks)
        return {"number": hex(number), "timestamp": hex(self.time_of(number)), "hash": f"0x{fork:02x}{number:062x}"}

    def _logs(self, query):
        first, last, emitters = int(query["fromBlock"], 16), int(query["toBlock"], 16), query.get("address")
        self.ranges.append((first, last, emitters))
        most = self.most_blocks_by_address if emitters else self.most_blocks
        if any(len(choices or ()) > 1 for choices in (emitters, *query["topics"])):
            most = min(most, self.most_blocks_with_choices)
        if last - first >= most:
            raise RefusalError(-32602, f"query spans {last - first + 1} blocks, but only {most} are allowed")
        found = [
            log
            for log in self.candidates(first, min(last, self.head), query)
            if not emitters or log["address"] in emitters
        ]
        for place, allowed in enumerate(query["topics"]):
            if allowed := set(allowed or ()):
                found = [log for log in found if place < len(log["topics"]) and log["topics"][place] in allowed]
        if len(found) > self.most_logs:
            raise RefusalError(-32000, f"logs matched by query exceeds limit of {self.most_logs}")
        return found


def as_entry(event, number, index, transaction):
    return {
        "address": event.emitter,
        "topics": event.topics,
        "data": event.data,
        "blockNumber": hex(number),
        "transactionHash": transaction,
        "transactionIndex": "0x1",
        "blockHash": f"0x{number:064x}",
        "blockTimestamp": "0x0",
        "logIndex": hex(index),
        "removed": False,
    }


def _number(log):
    return int(log["blockNumber"], 16)
