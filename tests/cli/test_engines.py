import re
import shutil
import tomllib
from importlib.resources import files
from pathlib import Path

import polars as pl
import pytest

from edgeproof import simulate_history
from edgeproof.market.simulation.history import as_files
from edgeproof.strategies.engines.strategy import ENGINES

MANUAL = Path(__file__).parents[2] / "docs/engines.md"


@pytest.fixture(scope="module")
def contents():
    return as_files(simulate_history(35, coins=3, perps=3))


@pytest.fixture
def history(contents):
    for name, content in contents.items():
        (path := Path("history", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def rules(kind, fields=""):
    Path("rules.toml").write_text(f'kind = "{kind}"\n{fields}')
    return "backtest rules.toml --data history --cash 10000"


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize("kind", ENGINES)
def test_the_kind_alone_trades_and_splits_its_return(document, kind):
    run = document(rules(kind))
    assert run["trades"]
    assert sum(run["return_parts"].values()) == pytest.approx(run["return_pct"], abs=1e-4)
    assert any("Hindsight" in warning for warning in run["warnings"])


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize(
    ("kind", "fields", "removed", "words"),
    [
        ("dca", "", "spot", "needs spot/<COIN>.parquet"),
        ("trend", "", "perp", "needs perp/<COIN>.parquet"),
        ("carry", "", "funding.parquet", "needs funding.parquet"),
        ("yield", "", "pools.parquet", "needs pools.parquet"),
        ("lp", "", "spot", "needs spot/<COIN>.parquet"),
        ("dca", "", ".", "needs a history folder"),
        ("dca", 'coins = ["BTCC"]', None, "unknown coin 'BTCC'. Did you mean 'BTC'?"),
        ("trend", 'coins = ["PEPE"]', None, "unknown coin 'PEPE'"),
        ("basket", "weights_pct = { PEPE = 5 }", None, "unknown coin 'PEPE'"),
        ("basket", "weights_pct = { BTC = 70, ETH = 40 }", None, "add up to 110%"),
        ("basket", "lookback_days = 100", None, "shorter look-back"),
        ("yield", 'chains = ["Etherium"]', None, "Did you mean 'Ethereum'?"),
        ("carry", "exit_apr_pct = 20", None, "must be below entry_apr_pct"),
        ("trend", "fast_hours = 500", None, "must be below slow_hours"),
        ("trend", "leverage = 11", None, "leverage"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_is_needed(edgeproof, kind, fields, removed, words):
    if removed:
        path = Path("history", removed)
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    result = edgeproof(rules(kind, fields))
    assert result.exit_code == 2
    assert words in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "name", ["</script><img src=x onerror=alert(1)>", "[/bold]{0}{{7*7}}%{y}\x1b[2J", "time", "In cash", "^.*$", "*"]
)
def test_hostile_pool_and_chain_names_stay_text(edgeproof, name):
    Path("history").mkdir()
    point = {"pool": name, "chain": name, "symbol": "USDC", "kind": "lending", "apy_pct": 9.0, "tvl_usd": 1e8}
    pl.DataFrame({"time": ["2025-01-01", "2025-01-09"], **point}).write_parquet("history/pools.parquet")
    result = edgeproof(rules("yield") + " --out run")
    assert result.exit_code == 0, result.output
    assert pl.read_parquet("run/trades.parquet")["symbol"][0] == name
    assert "\x1b[2J" not in result.output
    for report in ("run/report.html", "run/report.md"):
        assert not re.search(r"(?<!\\)<img src=x", Path(report).read_text())


@pytest.mark.parametrize("kind", ENGINES)
def test_a_starter_shows_every_default(kind):
    shown = tomllib.loads((files("edgeproof.cli") / "starters" / f"{kind}.toml").read_text())
    defaults = {name: value for name, value in ENGINES[kind]().model_dump(mode="json").items() if value != {}}
    assert shown == {"kind": kind, **defaults}


def documented_fields():
    """The cells for default and bounds in the manual's table, by kind and field."""
    found, kinds = {kind: {} for kind in ENGINES}, []
    for line in MANUAL.read_text().partition("## The kinds")[2].partition("## Accounting")[0].splitlines():
        if row := re.match(r"\|(.*?)\| `(\w+)` \|(.*?)\|(.*?)\|", line):
            for kind in (kinds := re.findall(r"`(\w+)`", row[1]) or kinds):
                found[kind][row[2]] = row[3].strip(), row[4]
    return found


def numbers(text):
    powers = {"10⁴": "10000", "10⁹": "1000000000", "10¹¹": "100000000000", "\N{MINUS SIGN}": "-", ",": ""}
    for written, plain in powers.items():
        text = text.replace(written, plain)
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


@pytest.mark.parametrize("kind", ENGINES)
def test_the_manual_gives_every_default_and_bound(kind):
    documented, fields = documented_fields()[kind], ENGINES[kind].model_json_schema()["properties"]
    assert documented.keys() == fields.keys()
    for name, (default, bounds) in documented.items():
        field = fields[name]
        if field["type"] in ("number", "integer"):
            limits = [value for key, value in field.items() if key.lower().endswith(("minimum", "maximum"))]
            assert numbers(default)[-1 if kind == "lp" else 0] == field["default"]
            assert set(numbers(bounds)) == set(limits), name
        elif field["default"]:
            assert default == (", ".join(field["default"]) if field["type"] == "array" else "true")
