"""Shadow scores that can be worked out by hand."""

import pytest

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.shadows import following as shadows
from edgeproof.agents.shadows.scoring import shadow_scores
from edgeproof.reports.views.agent import shadow_section
from tests.agents.helpers import DATA, add
from tests.agents.shadows.helpers import replay, score, shadow, until
from tests.strategies.tokens.helpers import frame, row
from tests.validation.gate_cases import GOOD_FIX, RULES

WALLETS = FilterTerms(gate=shadows.WALLET_EVIDENCE)


def one_at_a_time(*tokens):
    """Each is bought at 1, and sold an hour later at its price. The next one comes an hour after that."""
    rows = []
    for number, (name, buyers, price) in enumerate(tokens):
        rows += [
            row(120 * number, name, buyers_1h=buyers),
            row(120 * number + 60, name, price_usd=price, buyers_1h=None, score=None),
        ]
    return frame(rows)


def test_the_worked_case(store):
    add(store, RULES | {"position_pct": 10})
    shadow(store, WALLETS)
    data = one_at_a_time(("rug", 3, 0.5), ("gem", 3, 1.4), ("fine", 99, 1.5), ("open", 3, 0.7))
    for _ in range(2):
        replay(store, until(6, data))
    # Of $1,000, a tenth each time: 100 loses 50, 95 gains 38, and 98.80 gains 49.40.
    expected = {
        "entries": 4,
        "failed": 0,
        "vetoes": 3,
        "good_vetoes": 1,
        "missed_trades": 1,
        "pending": 1,
        "saved_usd": 50,
        "missed_usd": 38,
        "net_usd": 12,
        "random_net_usd": -2 * (-50 + 38 + 49.4) / 3,
        "vetoed_next_hour_return_pct": (-50 + 40) / 2,
        "allowed_next_hour_return_pct": 50,
        "p_value": 1 / 3,
    }
    result = score(store)
    assert {key: result[key] for key in expected} == pytest.approx(expected)
    sorted_as = [(veto["symbol"], veto["outcome"]) for veto in result["vetoed"]]
    assert sorted_as == [("rug", "good veto"), ("gem", "missed trade"), ("open", "pending")]
    assert result["verdict"].startswith("Not enough evidence")
    assert "backtest" in result["verdict"]
    assert {figure.label: figure.text for figure in shadow_section(result).blocks[1].items}["Saved"] == "$50.00"

    replay(store, data)
    result = score(store)
    assert [result[key] for key in ("vetoes", "good_vetoes", "missed_trades", "pending")] == [3, 2, 1, 0]
    assert result["saved_usd"] == pytest.approx(50 + 0.3 * 103.74)


def scored(store, outcomes):
    """Of a gate that vetoed where the first of a pair is true. The second is the trade's result."""
    add(store)
    shadow(store, WALLETS)
    with store.db.transaction():
        for time, (vetoed, pnl) in enumerate(outcomes, 1):
            store.db.insert("entries", agent="bot", id=str(time), time=time, symbol="A", payload="{}", pnl=pnl)
            store.db.insert("votes", shadow=1, entry=str(time), vote="veto" if vetoed else "allow", reason="")
    return score(store)


VETOED = [number % 7 in (1, 2) and number % 11 != 3 for number in range(60)]


def test_every_shadow_ever_added_counts_against_the_evidence(store):
    result = scored(store, [(vetoed, -5 if vetoed else 5) for vetoed in VETOED])
    assert result["p_value"] == pytest.approx(1 / 60)
    assert result["verdict"] == "It vetoes better than chance, allowing for the shadows tried."
    for _ in range(3):
        shadow(store, WALLETS, "spare")
        shadows.remove_shadow(store, "bot", "spare", by="ann")
    assert score(store)["p_value"] == pytest.approx(4 / 60)
    assert score(store)["verdict"].startswith("It has not shown")


def test_vetoing_all_of_a_losers_entries_saves_money_and_shows_no_skill(store):
    result = scored(store, [(True, -1 - number % 3) for number in range(60)])
    assert (result["net_usd"], result["random_net_usd"], result["p_value"]) == (120, 120, 1)


def test_a_filter_with_aim_that_costs_money_is_not_simply_praised(store):
    result = scored(store, [(vetoed, 1 if vetoed else 5) for vetoed in VETOED])
    assert result["net_usd"] < 0
    assert "but it has missed" in result["verdict"]


def test_a_cancelled_entry_is_no_veto(store):
    scored(store, [(True, None), (True, -1)])
    store.db.run("UPDATE entries SET cancelled = 1 WHERE pnl IS NULL")
    assert [score(store)[key] for key in ("entries", "vetoes", "pending")] == [1, 1, 0]


def test_a_late_shadow_pays_for_its_first_entry_in_the_comparison(store):
    data = DATA.with_columns(fee_bps=30.0)
    add(store)
    replay(store, until(3, data))
    shadow(store, GOOD_FIX)
    replay(store, until(60, data))
    assert paper_run(store, "bot", "other").equity["equity"][0] < 1000
    result = score(store)
    assert result["comparison"]["return_pct"] == pytest.approx(result["return_pct"])


def test_other_rules_are_compared_over_their_own_period(store):
    add(store)
    replay(store, until(24, DATA))
    shadow(store, GOOD_FIX)
    shadow(store, RULES | {"position_pct": 99}, "second")
    assert shadow_section(shadow_scores(store)[0]).blocks[0].text.startswith("It has taken no step yet.")
    replay(store, DATA)
    result, equity = shadow_scores(store)[0], paper_run(store, "bot").equity["equity"]
    assert result["verdict"].startswith("Better.")
    assert result["comparison"]["trials"] == 2
    assert result["comparison"]["baseline_return_pct"] == pytest.approx(100 * (equity[-1] / equity[24] - 1))
    assert "Gain" in [figure.label for figure in shadow_section(result).blocks[1].items]
