"""Has a release write `files/` and `expected/`, which the tests in this folder hold later code to.

From the root of this checkout, with the release's own tree in RELEASE:

    mkdir RELEASE && git archive b5ecbc7 | tar -x -C RELEASE
    PYTHONPATH=RELEASE/src python -m tests.release.write_files

It replaces both folders. Run it to pin more of that release, and never against later code to make a test pass. Where a
result is meant to change, edit its entry in `expected/`, and say why in the commit. All the data is simulated, and the
services are the stand-ins in the release's tests. The saved sweep knows `rules/cross.py` by its hash, so leave `rules/`
as it is unless you run this again.
"""

import gzip
import importlib
import json
import shutil
import sqlite3
import sys
from contextlib import chdir, closing, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import edgeproof as ep
from tests.model_server import PROVIDERS, ModelServer
from tests.release import cases, surface
from tests.release.cases import AAA, CANDLES, HISTORY, LAUNCHES, NOON
from tests.release.entry_points import (
    HERE,
    WRITTEN_AT,
    clock_at,
    copy_files,
    document,
    live_worker,
    milliseconds,
    moment,
    query,
    web_client,
)
from tests.release.expectations import plain, store, without_wording
from tests.service_server import serve

RELEASE = Path(ep.__file__).resolve().parents[2]
KEPT = (
    "data",
    "home",
    "models",
    "downloads",
    "settings",
    "chain",
    "gecko",
    "datasets",
    "exported",
    "sweep",
    "documents",
)
LEFT_OUT = ("report.html", "report.md", "*.lock", "lock", "__pycache__", "code")
STOPS = {CANDLES: NOON, LAUNCHES: "2025-01-06T09:00", HISTORY: "2025-01-07T13:00"}


def write_data():
    def write(frame, path):
        """Whole, and up to where the worker is to stop."""
        frame = frame.with_columns(pl.col(pl.Float64).round_sig_figs(3 if "token" in frame.columns else 6))
        frame = frame.with_columns(pl.col("time").cast(pl.Datetime("ms", "UTC")))
        stop = next((time for name, time in STOPS.items() if path.startswith(name)), NOON)
        # A payment is known at its time, and a candle only once it has closed.
        known = pl.col("time") <= moment(stop) if "rate" in frame.columns else pl.col("time") < moment(stop)
        for rows, file in ((frame, Path(path)), (frame.filter(known), Path("early", path))):
            file.parent.mkdir(parents=True, exist_ok=True)
            rows.write_parquet(file, metadata=cases.SIMULATED, compression_level=19, statistics=False)

    def candles(seed, volatility_pct=70):
        frame = ep.simulate_candles(6, seed=seed, interval="15m", volatility_pct=volatility_pct).to_frame()
        return frame.head(480).with_columns(pl.col("volume").round())

    # In the four hours before noon on the third day, the first rises and the second falls.
    for symbol, seed in (("AAA", 253), ("BBB", 84)):
        write(candles(seed), f"{CANDLES}/{symbol}.parquet")
        write(candles(seed + 1).head(250).tail(70), f"data/other/{symbol}.parquet")
    write(candles(5, 120).filter(pl.col("time").dt.hour() % 6 < 3), "data/GAPS.parquet")
    leap = pl.when(pl.int_range(pl.len()) < 30).then(1).otherwise(2.5)
    write(candles(6).head(40).with_columns(pl.col("open", "high", "low", "close") * leap), "data/WILD.parquet")

    # These follow the five days that the reviews read, so that a forward trial can run on them.
    launches = ep.simulate_launches(0.75, seed=2, edge=True, launches_per_hour=6)
    launches = launches.drop("market_cap_usd", "holders").with_columns(pl.col("time") + timedelta(days=5))
    write(launches, LAUNCHES)
    ep.simulate_launches(edge=True).write_parquet("reviewed.parquet")

    history = ep.simulate_history(10, seed=1, coins=3, perps=2, pools=8)
    for part in ("spot", "perp"):
        for coin, columns in getattr(history, part).items():
            frame = pl.DataFrame({name: getattr(columns, name) for name in ("time", "open", "high", "low", "close")})
            write(frame.with_columns(volume=1000.0), f"{HISTORY}/{part}/{coin}.parquet")
    write(history.funding, f"{HISTORY}/funding.parquet")
    write(history.pools, f"{HISTORY}/pools.parquet")

    Path("data/short.csv").write_text("time,equity\n" + "".join(f"2025-01-0{day},10{day}\n" for day in range(1, 6)))
    Path("data/trades.csv").write_text(
        "symbol,side,entry_time,exit_time,pnl,stake_usd,reason,holders\n"
        "APE,long,2025-01-02 10:00,2025-01-02 11:05,-21.40,100,stop,180\n"
        "FROG,long,2025-01-02 12:00,2025-01-02 12:35,30.10,100,target,420\n"
    )


def write_workspace():
    cases.start_live_agent()
    with live_worker(f"{NOON}:30") as run_to:
        run_to(f"{NOON}:30", "open", "heartbeat")

    costs = {"limit": "--order-timeout-minutes 600", "scaled": "--price-step 0.01 --quantity-step 0.001 --fee-bps 7"}
    for play in cases.PLAYS:
        Path(f"rules/{play}.toml").write_text(f'kind = "signal"\nstrategy = "plays.py"\nparams.play = "{play}"\n')
        document(f"agent add {play} rules/{play}.toml --source none {costs.get(play, '')}")
    document("agent add array rules/cross.py --source none --cash 5000 --policy strict --lock minutes")
    document("agent update array rules/cross.toml --reason slower --by bob")
    document("agent add checked rules/cross.py --source none --ai-filter --gate rules/filters.py:longs")
    document("agent add paused rules/trailing.toml --source none")
    for name in ("proposed", "on-trial"):
        document(f"agent add {name} rules/busiest.toml --source none")
        document(f"review {name} --data reviewed.parquet --out documents/review")
    document("proposals trial 2")
    document("agent add cooling rules/youngest.toml --source none --gas-usd 0.05")
    for name in cases.AGENTS[HISTORY]:
        document(f"agent add {name} rules/{name}.toml --source none --cash 20000")
    document("shadow add array longs --gate rules/filters.py:longs")
    document("shadow add array faster --rules rules/cross.py")
    document("shadow add cooling wallets --wallet-evidence")
    document("shadow add cooling depth --gate rules/filters.py:deep_pools")
    document("shadow add cooling busiest --rules rules/busiest.toml")
    Path("rules/longs.toml").write_text(Path("rules/trend.toml").read_text().replace("true", "false"))
    document("shadow add trend longs --rules rules/longs.toml")
    with ModelServer(cases.model_answer) as model:
        url = model.url("ollama")
        document(f"agent add llm rules/llm_signal.toml --source none --model ollama/small --base-url {url}")
        document(f"worker --replay early/{CANDLES} --start 2025-01-03")
    document(f"worker --replay early/{LAUNCHES} --replay early/{HISTORY}")
    document("agent pause paused")
    document("agent add imported rules/cross.py --source none --trades data/trades.csv")
    document("agent pause imported")
    document("agent export array --out exported")

    lines = pl.read_parquet(LAUNCHES).filter(pl.col("time") < moment("2025-01-06T01:10")).write_ndjson()
    document("record --source stdin", stdin=lines)


def write_results():
    for name, (rules, data, days) in cases.SAVED_RUNS.items():
        document(f"backtest {rules} --data {data} --days {days} --out home/runs/{name}")
    with web_client() as client:
        form = {"agent": "live", "kind": "signal", "text": 'play = "scaled"', "name": "typed", "cash": "321"}
        response = client.post("/backtest", data=form)
        assert response.status_code == 303, response.text
    document(f"{cases.SWEEP} --out sweep")
    document(f"{cases.GATE} --out documents/gate", status=1)
    document(f"backtest rules/cross.py --data {AAA} --days 2 --ai --export-dir datasets")
    document("ai-export --export-dir datasets")
    document("ai-train --export-dir datasets -n 0 --local-only --out documents/ai-train")
    with ModelServer(cases.model_answer) as model:
        document(f"{cases.MODEL_BACKTEST} --base-url {model.url('ollama')}")
        model.script = lambda turns: {"trend": "up", "confidence": 4}
        for provider in PROVIDERS:
            assert cases.ask(provider, model).answer
    Path("settings").mkdir()
    shutil.copy("rules/every_setting.toml", "settings/edgeproof.toml")


def write_downloads():
    def stand_in(name):
        return importlib.import_module(f"tests.sources.{name}")

    sys.path.insert(0, str(RELEASE))
    markets = stand_in("market_services").Services()
    markets.coins.append("SOL")
    with serve(markets) as server:
        cases.write_settings("downloads", cases.download_settings(server.url))
        document("data history --home downloads")

    contracts, chain = stand_in("chain.contracts"), stand_in("chain.stand_in").StandIn()
    on_curve, pooled = contracts.Coin(1), contracts.Coin(2)
    chain.send(-4000, [contracts.dollar_pool()])
    chain.send(-20, pooled.launch() + pooled.finish())
    chain.send(-19, pooled.open_pool())
    chain.send(1, [*on_curve.launch(), contracts.dollar_swap(3000)])
    for minute in (2, 4, 6):
        chain.send(minute, on_curve.buy(contracts.ETHER // 10) + pooled.buy(contracts.ETHER // 5), sender=minute)
    chain.run_to(10)
    cases.record("chain", chain.answer, "2026-09-14T00:10")

    tokens = stand_in("tokens.services")
    sites = tokens.Services(lambda: milliseconds("2026-09-14T00:10"))
    sites.launch(1)
    sites.launch(2, trades=1)
    sites.security[tokens.hexed(1)] = {"is_honeypot": "0", "buy_tax": "0.03", "sell_tax": "0.05", "holder_count": "77"}
    cases.record("gecko", sites.answer, "2026-09-14T00:10")
    for home in ("downloads", "chain", "gecko"):
        for file in Path(home).glob("edgeproof.*"):
            file.unlink()


def keep_files():
    """Paths in the databases are made relative, and large files are compressed. Nothing else is changed."""
    folder = f"{Path.cwd()}/"
    for file in Path().glob("**/*.sqlite"):
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                for _, name, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                    sql = f"UPDATE {table} SET [{name}] = replace([{name}], ?1, '') WHERE instr([{name}], ?1)"
                    database.execute(sql, [folder])
            database.execute("VACUUM")
    shutil.rmtree(HERE / "files", ignore_errors=True)
    for name in KEPT:
        shutil.copytree(name, HERE / "files" / name, ignore=shutil.ignore_patterns(*LEFT_OUT))
    for file in list((HERE / "files").rglob("*.*")):
        content = file.read_bytes()
        assert folder.encode() not in content, f"{file} holds a path of this machine."
        if len(content) > 8000 and file.suffix != ".parquet":
            Path(f"{file}.gz").write_bytes(gzip.compress(content, mtime=0))
            file.unlink()


def check_saved_states():
    """Fails if the workspace lacks any of the states that it is there to hold."""
    books = query("home/edgeproof.sqlite", "SELECT agent, state FROM books WHERE name = ''")
    accounts = {name: json.loads(state) for name, state in books}
    flat = [name for name, account in accounts.items() if not account["positions"]]
    assert sorted(flat) == ["breakout", "limit", "live", "market"], flat
    traders = {name: json.loads(account["trader"]) for name, account in accounts.items()}
    for kind in ("market", "limit", "breakout"):
        assert [(each["kind"], each["side"]) for each in traders[kind]["orders"].values()] == [(kind, 1), (kind, -1)]
    assert traders["live"]["orders"]["AAA"]["ready"] > milliseconds(NOON)
    for symbol in ("AAA", "BBB"):
        scaled, trailing, breakeven, managed = (traders[name]["exits"][symbol] for name in cases.PLAYS[3:])
        assert len(scaled["parts"]) == 1
        assert trailing["breakeven_trigger"]
        assert not breakeven["breakeven_trigger"]
        assert all(each["stop"] != each["first_stop"] for each in (trailing, breakeven, managed))
    assert traders["managed"]["exits"]["AAA"]["closing_from"] == milliseconds(NOON)
    assert traders["llm"]["blind"]
    assert len(accounts["mixed"]["positions"]) == 5


@contextmanager
def scratch():
    with TemporaryDirectory() as folder, chdir(folder), clock_at(WRITTEN_AT):
        yield


def observed(function, *arguments):
    with scratch():
        copy_files()
        return function(*arguments)


def write_expectations():
    def pin(name, value):
        store(name, without_wording(plain(value)))

    def routes():
        with web_client() as client:
            return cases.route_keys(client)

    pin("backtests", {name: observed(cases.backtest, name) for name in cases.BACKTESTS})
    pin("simulations", observed(cases.simulations))
    pin("trading_on", {data: observed(cases.trade_on, data)[0] for data in cases.AGENTS})
    readings = {name: observed(cases.reading, name) for name in cases.READINGS}
    readings |= {name: observed(cases.record, name, *terms) for name, terms in cases.RECORDERS.items()}
    readings |= {"saved runs": observed(cases.saved_runs), "recorded backtest": observed(cases.recorded_backtest)[0]}
    pin("readings", readings)
    store("python", observed(surface.python_surface))
    store("flags", surface.command_surface())
    store("commands", {group: observed(cases.command_keys, group) for group in cases.COMMANDS})
    store("routes", observed(routes))
    store("live_messages", sorted(observed(cases.live_message_keys)))


def main():
    if HERE.resolve().parents[1] == RELEASE:
        sys.exit("This would pin today's code. Put a release's `src` on PYTHONPATH.")
    with scratch():
        shutil.copytree(HERE / "rules", "rules")
        write_data()
        write_workspace()
        check_saved_states()
        write_results()
        write_downloads()
        keep_files()
    write_expectations()


if __name__ == "__main__":
    main()
