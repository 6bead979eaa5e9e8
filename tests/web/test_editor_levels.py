"""The editor on an array strategy whose levels are tables and words."""

import html
import re
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.agents.agent import LiveTerms
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.store import CandleStore
from tests.agents.helpers import add

LADDER = """
import edgeproof as ep

@ep.array_strategy(size=0.2, take_profit_pct={0: 2, 90: 1}, scale_in_pct={0.5: 0.1}, on_opposite="close")
def ladder(candles):
    return candles.close < candles.open
"""


@pytest.fixture
def form(in_process, client, store, workspace):
    Path("ladder.py").write_text(LADDER)
    (columns,) = read_markets(ep.simulate_candles(2, interval="15m"), None).values()
    CandleStore(workspace.candles).add(columns)
    add(store, "ladder.py", "ladder", live=LiveTerms(symbols=(columns.symbol,), interval="15m"))
    page = client.get("/backtest?agent=ladder").text
    return html.unescape(page), html.unescape(re.search(r"<textarea.*?>(.*?)</textarea>", page, re.DOTALL)[1])


def params_after(client, text):
    page = client.post("/backtest", data={"agent": "ladder", "kind": "signal", "text": text})
    assert page.status_code == 200, re.findall('role="alert">(.*?)</p>', page.text, re.DOTALL)
    return client.get(f"/api{page.url.path}").json()["recipe"]["params"]


def test_tables_and_words_come_back_from_the_form_as_they_were(client, form):
    params = params_after(client, form[1])
    assert (params["take_profit_pct"], params["scale_in_pct"]) == ({"0.0": 2, "90.0": 1}, {"0.5": 0.1})
    assert params["on_opposite"] == "close"


def test_levels_that_are_not_set_are_listed_and_can_be_set(client, form):
    assert all(part in form[0] for part in ("leverage", "from 1 up to 125", '"ignore" or "close" or "reverse"'))
    assert '{ "1.5" = 0.5 }, or above 0' in form[0]
    params = params_after(client, 'leverage = 2\ntake_profit_pct = 3\nscale_in_pct = { "1.5" = 0.5 }')
    assert (params["leverage"], params["take_profit_pct"], params["scale_in_pct"]) == (2, 3, {"1.5": 0.5})


def test_a_decimal_key_needs_no_quotes(client, form):
    assert params_after(client, "scale_in_pct = { 1 = 0.1, 2.5 = 0.2 }")["scale_in_pct"] == {"1.0": 0.1, "2.5": 0.2}
