"""What is asked of the release and of today's code alike. Each function works in a copy of the stored files."""

import json
import shutil
from pathlib import Path
from typing import Literal

import polars as pl
import tomli_w
from pydantic import BaseModel

import edgeproof as ep
from tests.model_server import ModelServer
from tests.release.entry_points import LOG, clock_at, command, document, live_worker, messages, stored_snapshots
from tests.release.expectations import key_paths
from tests.service_server import serve

CANDLES, LAUNCHES, HISTORY = "data/candles", "data/launches.parquet", "data/history"
AAA = f"{CANDLES}/AAA.parquet"
NOON = "2025-01-03T12:00"  # where the release's worker stopped on candles
SIMULATED = {"edgeproof.simulated": "true"}
PLAYS = ("market", "limit", "breakout", "scaled", "trailing", "breakeven", "managed")
ENGINES = ("dca", "basket", "weights", "yield", "lp", "carry", "trend", "mixed")
AGENTS = {
    CANDLES: (*PLAYS, "live", "array", "checked", "paused", "llm"),
    LAUNCHES: ("proposed", "on-trial", "cooling"),
    HISTORY: ("dca", "yield", "lp", "carry", "trend", "mixed"),
}
SHADOWED = ("array", "cooling", "trend")


def model_answer(turns):
    """A long at the market. It is only ever asked blind, so the price is always 100."""
    price = 100
    levels = {"priceOpen": price, "priceTakeProfit": price * 1.04, "priceStopLoss": price * 0.975}
    return {"position": "long", "note": "rising", **levels, "minuteEstimatedTime": 840}


# Backtests

BACKTESTS = {
    "limits": ("signals.py:limits", CANDLES, {"order_timeout_minutes": 60, "fee_bps": 4, "days": 3}),
    "breakouts": ("signals.py:breakouts", CANDLES, {"price_step": 0.05, "quantity_step": 0.01, "days": 3}),
    "managed": ("signals.py:managed", CANDLES, {"on_error": "continue", "params": {"patience_minutes": 120}}),
    "tight": ("signals.py:tight", CANDLES, {"slippage_bps": 2, "start": "2025-01-02", "end": "2025-01-05"}),
    "ruined": ("signals.py:ruined", "data/WILD.parquet", {}),
    "gaps": ("signals.py:breakouts", "data/GAPS.parquet", {"order_timeout_minutes": 300}),
    "channel": ("signals.py:channel", CANDLES, {"cash": 50_000, "days": 3}),
    "rising": ("signals.py:rising", AAA, {"params": {"take_profit_pct": 1.5}, "skip": False}),
    "cross": ("cross.toml", CANDLES, {"symbol": "BBB"}),
    "busiest": ("busiest.toml", LAUNCHES, {"gas_usd": 0.05, "write_off_hours": 1}),
    "youngest": ("youngest.toml", LAUNCHES, {"step_cap_bps": 100}),
    **{name: (f"{name}.toml", HISTORY, {"cash": 20_000}) for name in ENGINES},
    "mixed-costs": (
        "mixed.py",
        HISTORY,
        {"bridge_bps": 20, "chain_gas_usd": {"Base": 1}, "coin_aliases": {"X": "USD"}},
    ),
    "liquidated": ("reckless.py", HISTORY, {"maintenance_margin_pct": 4}),
}


def backtest(name):
    rules, data, options = BACKTESTS[name]
    events = []
    run = ep.backtest(f"rules/{rules}", data, on_event=events.append, **options)
    figures = ("kind", "start", "end", "final_equity", "return_pct", "max_drawdown_pct", "benchmark_return_pct")
    figures += ("time_in_position_pct", "coverage_pct", "simulated", "complete", "statistics", "funnel", "figures")
    return {
        **{name: getattr(run, name) for name in figures},
        "equity": _thinned(run.equity["equity"].to_list()),
        "trades": run.trades,
        "events": [{"type": event.type, **vars(event)} for event in events if event.type != "progress"],
    }


def _thinned(equity):
    """The sum speaks for the steps that are left out."""
    return {"steps": len(equity), "sum": sum(equity), "every_twelfth": equity[::12]}


def simulations():
    candles = ep.simulate_candles(1, seed=3, interval="5m", volatility_pct=80).to_frame()
    launches = ep.simulate_launches(0.25, seed=3, edge=True, launches_per_hour=10)
    history = ep.simulate_history(4, seed=3, coins=3, perps=2, pools=4)
    return {
        "candles": candles.drop("time").sum(),
        "launches": launches.select(pl.selectors.numeric().sum(), pl.col("token").last()),
        "history": [ep.backtest(f"rules/{name}.toml", history).final_equity for name in ("dca", "mixed")],
    }


# The workspace


def trade_on(data):
    """Replays the data that came after the release stopped."""
    before = len(messages())
    with ModelServer(model_answer) as model, serve(lambda request: (200, {})) as webhook:
        document(f"agent set llm --model ollama/small --base-url {model.url('ollama')}")
        document(f"worker --replay {data} --webhook {webhook.url}")
    sent = messages()[before:]
    # Agents' messages may interleave in any order.
    by_agent = {name: [{**each, "sequence": None} for each in sent if each["agent"] == name] for name in AGENTS[data]}
    result = {name: {"messages": by_agent[name], "record": paper_record(name)} for name in AGENTS[data]}
    for name in set(SHADOWED) & set(result):
        result[name]["shadows"] = _without(document(f"shadow score {name}"), "comparison", "p_value", "verdict")
    if data == LAUNCHES:
        trial = document("proposals show 2")
        kept = ("start", "end", "steps", "return_pct", "baseline_return_pct", "differing_trades")
        result["on-trial"]["proposal"] = {"status": trial["status"], **{key: trial["trial"][key] for key in kept}}
    return dict(sorted(result.items())), sent, [request.json for request in webhook.requests]


def paper_record(name):
    shown = document(f"agent show {name}")
    curve = [equity for _, equity in shown["equity_curve"]]
    return _without(shown, "equity_curve", "recipe", "audit", "rules", "live", "versions") | {"equity": _thinned(curve)}


def _without(value, *keys):
    if isinstance(value, dict):
        return {key: _without(each, *keys) for key, each in value.items() if key not in keys}
    return [_without(each, *keys) for each in value] if isinstance(value, list) else value


def start_live_agent():
    """An agent with the candles up to noon in its workspace's store."""
    shutil.rmtree("home", ignore_errors=True)
    Path("home").mkdir()
    Path("home/edgeproof.toml").write_text("format_version = 1\nauto_review = false\ntrial_days = 0.6\nblind = true\n")
    pl.read_parquet(AAA).slice(192, 48).write_parquet("early.parquet", metadata=SIMULATED)
    document("data import early.parquet --symbol AAA")
    document("agent add live rules/plays.py --source none --symbol AAA --interval 15m")


def live_message_keys():
    """The keys of the messages that only a live worker sends."""
    start_live_agent()
    document("agent add no-symbol rules/cross.py --source none")
    with live_worker(f"{NOON}:30") as run_to:
        sent = run_to(f"{NOON}:30", "open", "error", "heartbeat")
        sent += run_to("2025-01-03T15:00", "stale_feed")
    LOG.unlink()
    document(f"worker --replay {HISTORY}")
    return message_keys(sent + messages())


def message_keys(sent):
    return {f"{message['action']}: {key}" for message in sent for key in message}


# Stored files

SWEEP = f"sweep rules/cross.py --data {AAA} --grid lookback=3,6 --grid stop_loss_pct=1,2 --workers 1"
GATE = f"gate rules/cross.py rules/cross.toml --data {AAA} --window-days 1"
MODEL_BACKTEST = f"backtest rules/llm_signal.toml --data {AAA} --days 2 --model ollama/small --blind --home models"
SAVED_RUNS = {
    "signal": ("rules/cross.py", AAA, 2),
    "tokens": ("rules/busiest.toml", LAUNCHES, 0.25),
    "engine": ("rules/trend.toml", HISTORY, 3),
}

# Commands that show what a stored file holds. Their values are pinned, not only their keys.
READINGS = {
    "agents": "agent list",
    "versions": "agent show array",
    "imported trades": "agent show imported",
    "reviews": "agent show proposed",
    "rules with code": "agent export array --version 1 --format json",
    "rules with a prompt": "agent export llm --format json",
    "proposals": "proposals list --all",
    "a proposal": "proposals show 1",
    "shadows": "shadow list",
    "candle store": "data check",
    "a backtest on the candle store": "backtest rules/cross.py",
    "snapshot store": "backtest rules/youngest.toml",
    "history store": "backtest rules/mixed.toml --home downloads",
    "settings": f"backtest rules/cross.py --data {AAA} --days 1 --home settings",
    "exported rules": f"backtest exported/array.toml --data {AAA} --days 1",
    "a sweep's winner": f"backtest sweep/winner/cross.toml --data {AAA} --days 1",
    "AI chunks": "ai-export --export-dir datasets",
    "AI dataset": "ai-train --export-dir datasets -n 0 --gate rules/filters.py:longs",
}


def reading(name):
    # The statistics that judge a result are not part of what is stored.
    judged = ("verdict", "p_value", "p_value_adjusted", "beats_chance")
    return _without(document(READINGS[name]), "equity_curve", "tables", "report", "code_hash", "data_hashes", *judged)


def saved_runs():
    """What `compare` makes of each against the same rules at other costs."""
    found = {}
    for name, (rules, data, days) in SAVED_RUNS.items():
        dearer = ep.backtest(rules, data, days=days, fee_bps=30, gas_usd=0.5)
        found[name] = ep.compare(f"home/runs/{name}", [dearer])[0].gain_pct
    return found


class View(BaseModel):
    trend: Literal["up", "down", "unclear"]
    confidence: int


def ask(provider, server, **settings):
    name = {"anthropic": "claude-haiku-4-5", "openai": "gpt-4o-mini", "openrouter": "openai/gpt-4o-mini"}
    settings |= {"recordings": "models/recordings.sqlite", "base_url": server.url(provider)}
    with ep.Model(f"{provider}/{name.get(provider, 'small')}", **settings) as model:
        return model.call([{"role": "user", "content": "Closes: 100, 101, 103. What is the trend?"}], View)


def recorded_backtest():
    """Its figures, and the requests that reached the model's address."""
    with ModelServer() as server:
        run = document(f"{MODEL_BACKTEST} --base-url {server.url('ollama')} --offline")
    return {key: run[key] for key in ("return_pct", "funnel", "trades")}, server.requests


def download_settings(url):
    addresses = dict.fromkeys(("binance_archive_url", "hyperliquid_url", "defillama_url"), url)
    rates = {f"{name}_calls_per_minute": 60_000 for name in ("binance_archive", "hyperliquid", "defillama")}
    scope = {"spot_source": "binance-archive", "spot_coins": ["BTC", "ETH", "SOL"], "history_days": 4, "perp_count": 2}
    return {**addresses, **rates, **scope, "gas_nodes": {"Base": f"{url}/rpc"}}


def recorder_settings(url):
    services = ("gecko", "dexscreener", "goplus")
    addresses = {f"{name}_url": f"{url}/{name.removesuffix('screener')}" for name in services}
    rates = {f"{name}_calls_per_minute": 6000 for name in services}
    return {**addresses, **rates, "rpc_url": url, "rpc_calls_per_second": 1000, "chain_memory_hours": 1}


def write_settings(home, settings):
    Path(home).mkdir(exist_ok=True)
    Path(home, "edgeproof.toml").write_text(tomli_w.dumps(settings))


def record(source, answer, time):
    """The rows of one more snapshot, in the workspace that is named after the source."""
    with serve(answer) as server, clock_at(time):
        write_settings(source, recorder_settings(server.url))
        document(f"record --source {source} --once --home {source}")
    return stored_snapshots(source).filter(pl.col("time") == pl.col("time").max()).sort("token")


def quiet_chain(request):
    """A node with no logs at all, so whatever the recorder knows of a token came from its state file."""
    genesis, head = 1_786_752_000, 25_929_000

    def reply(call):
        result = {"eth_chainId": hex(4663), "eth_gasPrice": hex(85_000_000), "eth_getLogs": []}.get(call["method"])
        if call["method"] == "eth_getBlockByNumber":
            number = head if call["params"][0] == "latest" else int(call["params"][0], 16)
            result = {"number": hex(number), "timestamp": hex(genesis + number // 10), "hash": f"0x{number:064x}"}
        return {"jsonrpc": "2.0", "id": call["id"], "result": result}

    return 200, [reply(call) for call in request.json] if isinstance(request.json, list) else reply(request.json)


def prices_only(request):
    """Lists no pool and vets no token, so a token's age and tax can only come from the watchlist."""
    if not request.path.startswith("/dex/"):
        return 200, {"data": [], "code": 1, "result": {}}
    pair = {"chainId": "robinhood", "priceUsd": "2", "priceNative": "0.001", "liquidity": {"usd": 1e5, "quote": 20}}
    pair |= {"pairAddress": "0x" + "ab" * 20, "txns": {"h1": {"buys": 9, "sells": 0}}}
    return 200, [{**pair, "baseToken": {"address": each}} for each in request.path.rpartition("/")[2].split(",")]


RECORDERS = {"chain": (quiet_chain, "2026-09-14T00:15"), "gecko": (prices_only, "2026-09-14T00:15")}

# The public surface

_TOKEN = "--token {token} --time 2025-01-06T03:00"

# Each is run with `--json`, in this order, in one copy of the files. Its exit status and its keys are pinned.
COMMANDS = {
    "backtests": [
        "init starter --kind llm_signal",
        f"backtest rules/signals.py:limits --data {CANDLES} --ai --export-dir export",
        f"backtest rules/cross.py --data {AAA} --ai-filter --local-only",
        f"backtest rules/busiest.toml --data {LAUNCHES}",
        f"backtest rules/lp.toml --data {HISTORY}",
        MODEL_BACKTEST + " --base-url {model} --model-cutoff 2025-01-05",
        MODEL_BACKTEST + " --base-url {model} --set max_minutes=60 --estimate",
        MODEL_BACKTEST + " --base-url {model} --set every=1h --offline",
        f"backtest rules/peeking.py --data {AAA}",
        f"backtest rules/absent.toml --data {AAA}",
        f"explain rules/busiest.toml --data {LAUNCHES} {_TOKEN}",
        f"prompt rules/llm_signal.toml --data {AAA} --time {NOON}",
        "ai-export --export-dir export",
        "ai-train --export-dir export -n 0 --local-only",
    ],
    "validation": [
        "compare home/runs/signal sweep/equity.parquet",
        "compare data/short.csv data/short.csv",
        GATE,
        f"gate rules/cross.py rules/cross.toml --data {AAA}",
        f"gate-calibrate rules/cross.py --data {AAA} --window-days 1 --trials 2 --fixes 1",
        SWEEP,
        f"{SWEEP} --walk-forward --windows 2",
    ],
    "agents": [
        f"agent add new rules/cross.py --data {AAA}",
        "agent import imported --trades data/trades.csv",
        "agent list",
        "agent show array",
        "agent update new rules/cross.toml",
        "agent rollback new",
        "agent export new --out new",
        "agent set new --source none --symbol AAA",
        "agent pause new",
        "agent resume new",
        f"review new --data {AAA} --window-days 1 --local-only",
        "proposals list",
        "proposals show 2",
        "proposals approve 1",
        "proposals reject 2",
        "shadow add new longs --gate rules/filters.py:longs",
        "shadow list",
        "shadow score cooling",
        "shadow score trend",
        "shadow remove new longs",
        f"worker --replay {LAUNCHES}",
        f"parity array --data {CANDLES}",
        "parity paused --data data/other",
        "parity new",
    ],
    "trials": ["proposals trial 1"],
    "data": [
        "data check data/GAPS.parquet data/WILD.parquet",
        f"data import {AAA}",
        "data fetch FLAT --source rules/filters.py:flat_candles --days 0.1",
        "data history --part spot --part perp --part pools --home downloads",
        "record --source stdin --home piped",
    ],
}


def command_keys(group):
    found = {}
    token = pl.read_parquet(LAUNCHES).filter(pl.col("time").dt.hour() == 3)["token"][0]
    line_in = json.dumps({"token": "base:0x12ab", "time": "2025-03-04T12:00:00Z", "price_usd": 2e-6})
    with ModelServer(model_answer) as model, serve(lambda request: (404, {})) as service:
        write_settings("downloads", download_settings(service.url))
        for line in COMMANDS[group]:
            result = command(f"{line} --json".format(model=model.url("ollama"), token=token), line_in)
            keys = key_paths(json.loads(result.stdout)) if result.stdout else ()
            found[line] = {"status": result.exit_code, "keys": sorted(keys)}
    return found


_WHO = {"by": "ann", "reason": "a test"}
ROUTES = [
    *(("GET", path, {}) for path in ("/api/agents", "/api/agents/array", "/api/agents/nobody", "/api/limits")),
    *(("GET", path, {}) for path in ("/api/proposals", "/api/proposals?all=true", "/api/proposals/1")),
    *(("GET", path, {}) for path in ("/api/runs", "/api/runs/signal", "/openapi.json")),
    *(("GET", path, {}) for path in ("/", "/agents/array", "/proposals", "/proposals/1", "/runs", "/runs/signal")),
    *(("GET", path, {}) for path in ("/runs/signal/report.html", "/docs", "/login", "/backtest", "/static/app.css")),
    ("POST", "/api/agents/array/pause", {"json": {"by": "ann"}}),
    ("POST", "/api/agents/array/resume", {}),
    ("POST", "/api/proposals/2/approve", {}),
    ("POST", "/api/proposals/2/trial", {}),
    ("POST", "/api/proposals/2/reject", {"json": _WHO}),
    ("POST", "/api/proposals/1/approve", {"json": _WHO}),
    ("POST", "/api/backtests", {"json": {"agent": "live", "params": {"play": "scaled"}, "cash": 500, "name": "mine"}}),
    ("POST", "/api/backtests", {"json": {"rules": {"kind": "signal"}}}),
    *(("POST", f"/agents/array/{switch}", {"data": _WHO}) for switch in ("pause", "resume")),
    *(("POST", f"/proposals/{path}", {"data": _WHO}) for path in ("1/approve", "2/reject", "1/trial")),
    ("POST", "/backtest", {"data": {"kind": "dca", "text": "not TOML"}}),
    ("POST", "/login", {"data": {"token": "none is needed"}}),
]


def route_keys(client):
    found = {}
    for method, path, body in ROUTES:
        response = client.request(method, path, **body)
        keys = key_paths(response.json()) if path.startswith("/api/") else ()
        name = f"{method} {path} {json.dumps(*body.values()) if body else ''}".strip()
        found[name] = {"status": response.status_code, "keys": sorted(keys)}
    return found
