"""Twenty live agents on simulated data, some of them broken, and a worker that is killed again and again.

The seed fixes the market, and the progress at which each kill is due. The system decides the exact instant.
"""

import base64
import json
import multiprocessing
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, pairwise
from pathlib import Path

import polars as pl
from standardwebhooks import Webhook

import edgeproof as ep
from benchmarks.soak_worker import work
from edgeproof.agents.agent import LiveTerms
from edgeproof.agents.live.delivery.log import write_log
from edgeproof.agents.live.messages import LOG
from edgeproof.agents.live.parity import parity
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.market.candles.series import columns_of
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import MINUTE, SECOND
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.strategies.loading import load_strategy

STEP, KILLS_A_STEP = 5 * MINUTE, 4
DUE = "messages WHERE delivery = 'due'"
SECRET = f"whsec_{base64.b64encode(bytes(range(32))).decode()}"
CALLBACK = """
import sys, time
from pydantic import BaseModel
import edgeproof as ep

class Answer(BaseModel):
    sell: bool

def manage(market, position):
    minute = market.time.minute
    {manage}

@ep.strategy(manage=manage)
def bot(market):
    if market.time.minute in (15, 35):  # so that it is down at some exits too
        manage(market, None)
    market.state["asked"] = asked = market.state.get("asked", 0) + 1
    return (ep.long if asked % 3 else ep.short)(take_profit_pct={level}, stop_loss_pct={level}, minutes=20)
"""
ARRAY = """
import edgeproof as ep

@ep.array_strategy(take_profit_pct={level}, trail_pct={level}, minutes=30)
def bot(candles):
    return candles.close > candles.open
"""
BROKEN = {
    "hangs": "while minute == 10: pass\n    if minute in (15, 20): time.sleep(3600)",
    "raises": "if minute % 10: raise ValueError('broken')\n    sys.exit()",
    "model-fails": "market.ask(f'Sell at {market.time}?', Answer)",
}


class Services(ThreadingHTTPServer):
    """A model that always fails, and a receiver that drops every tenth call, before or after it takes the message."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.failures = f"http://127.0.0.1:{self.server_port}", cycle([401, 500])
        self.received, self.calls, self.unsigned = [], 0, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """The caller was killed."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        server, length = self.server, int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return None
        if self.path != "/":
            return self.send_error(next(server.failures))
        server.unsigned += 1
        message = Webhook(SECRET).verify(body, dict(self.headers))
        server.unsigned -= 1
        server.calls += 1
        if server.calls % 20:
            server.received.append(message | {"header": self.headers["webhook-id"]})
        if server.calls % 10 == 0:
            return None
        self.send_response(204)
        return self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def add_agents(store: AgentStore, count: int, url: str) -> None:
    for number in range(count):
        name, level = [*BROKEN, *(f"agent-{each:02}" for each in range(count))][number], 0.2 + number / 50
        if name not in BROKEN and number % 3 == 0:
            rules = {"kind": "token_filter", "rank_by": "price_usd", "stop_loss_pct": number, "take_profit_pct": number}
            store.add(name, load_strategy(rules), by="soak", live=LiveTerms(source="none"))
            continue
        code = ARRAY if name not in BROKEN and number % 3 == 1 else CALLBACK
        (path := store.folder / f"{name}.py").write_text(code.format(manage=BROKEN.get(name, "pass"), level=level))
        model = {"model": "ollama/test", "base_url": f"{url}/v1"} if name == "model-fails" else {}
        store.add(
            name, load_strategy(path), by="soak", live=LiveTerms(source="none", symbols=("X",), interval="5m", **model)
        )


def snapshot(chance: random.Random) -> pl.DataFrame:
    prices = {"token": list("ABCDE"), "price_usd": [chance.lognormvariate(0, 0.05) for _ in range(5)]}
    return pl.DataFrame({**prices, "depth_usd": 1e7, "fee_bps": 1.0, "tax_bps": 0.0})


def soak(folder: Path, agents: int = 20, kills: int = 200, seed: int = 0, limit_seconds: float = 5) -> dict[str, int]:
    processes, chance, workspace = multiprocessing.get_context("forkserver"), random.Random(seed), Workspace(folder)
    processes.set_forkserver_preload(["benchmarks.soak_worker"])
    candles, clock = columns_of(ep.simulate_candles(2, interval="5m", seed=seed)), processes.RawValue("q", 0)
    (folder / "edgeproof.toml").write_text(f"step_timeout_seconds = {limit_seconds}\nmodel_retries = 0")
    seen: set[tuple[int, str]] = set()
    killed = []
    with Services() as services, AgentStore(folder, lambda: clock.value) as store:
        add_agents(store, agents, services.url)

        def count(sql: str, *values: object) -> int:
            return store.db.all(f"SELECT count(*) FROM {sql}", *values)[0][0]

        def live_until(is_due: Callable[[], bool], latest: int) -> None:
            process = processes.Process(target=work, args=(folder, clock, services.url, SECRET), daemon=True)
            process.start()
            deadline = time.monotonic() + 600
            while not is_due():
                assert process.is_alive(), "The worker ended by itself."
                assert time.monotonic() < deadline, "The worker is stuck."
                clock.value = min(clock.value + SECOND // 4, latest)  # so that the webhook is tried again
                time.sleep(0.02)
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
            process.join()
            killed.append(process.exitcode == -signal.SIGKILL)
            seen.update(map(tuple, store.db.all("SELECT sequence, id FROM messages")))

        for step in range(kills // KILLS_A_STEP):
            known = candles.between(0, 50 + step)
            now = int(known.close_time[-1])
            CandleStore(workspace.candles).add(replace(known, symbol="X"))
            SnapshotStore(workspace.snapshots).add(now, snapshot(chance))
            clock.value, latest = now + SECOND, now + STEP // 3
            # Two kills come among the agents' steps, one as the last is saved, and one among the deliveries.
            for goal in (*sorted(chance.sample(range(1, agents), 2)), agents):
                live_until(lambda now=now, goal=goal: count("books WHERE time = ?", now) >= goal, latest)
            left = chance.randrange(count(DUE) // 2 + 1)
            live_until(lambda left=left, latest=latest: count(DUE) <= left or clock.value >= latest, latest)
        while count(DUE):
            live_until(lambda: not count(DUE), now + 1000 * STEP)
        services.shutdown()
        return checked(workspace, store, services, seen) | {"kills": sum(killed)}


def checked(workspace: Workspace, store: AgentStore, services: Services, seen: set[tuple[int, str]]) -> dict[str, int]:
    """`seen` has each number and id that the database held after any kill."""
    write_log(store)
    logged = [json.loads(line) for line in (workspace.folder / LOG).read_text().splitlines()]
    in_log = [(each["sequence"], each["id"]) for each in logged]
    received = {(each["sequence"], each["header"]) for each in services.received}
    arrivals = [each["sequence"] for each in services.received]
    pairs = seen | received | {*in_log}
    results = [parity(workspace, store, name) for name in store.names()]
    closed = Counter(each["agent"] for each in logged if each["action"] == "closed")
    down = "FROM steps JOIN books ON book = id WHERE down IS NOT NULL"
    return {
        "messages": len(logged),
        "dropped_calls": services.calls // 10,
        "closed_trades": sum(each.trades for each in results),
        "agents_down": store.db.all(f"SELECT count(DISTINCT agent) {down}")[0][0],
        "steps_down": store.db.all(f"SELECT count(*) {down}")[0][0],
        "exits_while_down": store.db.all(
            "SELECT count(*) FROM paper_trades JOIN steps USING (book) WHERE time = booked_at AND down IS NOT NULL"
        )[0][0],
        "lost": len(seen - (received & {*in_log})),
        "doubled_in_log": len(in_log) - len({identity for _, identity in in_log}),
        "changed_ids": len(pairs) - min(len({*each}) for each in zip(*pairs, strict=True)),
        "trades_without_one_message": sum(abs(closed[each.agent] - each.trades) for each in results),
        "out_of_order": sum(later < earlier for earlier, later in pairwise(arrivals)),
        "bad_signatures": services.unsigned,
        "parity_differences": sum(each.difference_count for each in results),
    }


FAULTS = (
    *("lost", "doubled_in_log", "changed_ids", "out_of_order", "bad_signatures"),
    *("trades_without_one_message", "parity_differences"),
)


def main(**sizes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = soak(Path(folder), **sizes)
    print(json.dumps(result, indent=2))
    if any(result[name] for name in FAULTS):
        raise SystemExit("The soak found a fault.")
