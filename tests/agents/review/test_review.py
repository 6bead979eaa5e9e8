"""Reviews: when they are due, what they count, and what the built-in search finds."""

import pytest

import edgeproof as ep
from edgeproof.agents.review import proposals
from edgeproof.agents.review.loss_review import NotDueError, review
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import DAY, HOUR
from tests.agents.helpers import DATA, GOOD, LATER_DATA, USELESS, add, add_loser, advice, reviewed, unreviewed
from tests.model_server import INVALID_JSON, REFUSAL, TRUNCATION, http_error, in_turn
from tests.strategies.engines.helpers import FREE, history
from tests.validation.gate_cases import DIP, GOOD_FIX, OWN_ENGINE, RULES, launches, written


def test_the_search_finds_the_field_that_separates_losers_from_winners(store):
    add(store)
    result = reviewed(store)
    proposal = proposals.proposal(store, result.proposal)
    assert (result.losses, len(result.rounds), proposal["status"]) == (64, 1, "pending")
    assert list(proposal["changes"]) == ["filters.quality.min"]
    assert f"scored {store.fixes_tried('bot')} changes" in result.diagnosis
    # The backtest that made the agent's history is a trial too.
    assert proposal["evidence"]["trials"] - 1 == store.fixes_tried("bot") > 10
    assert store.agent("bot").version == 1


def test_the_search_leaves_locked_fields_alone(store):
    add_loser(store, locked=["filters.quality"])
    result = reviewed(store)
    assert result.proposal is None
    assert not any("quality" in fix.name for each in result.rounds for fix in each.fixes)


def test_the_search_does_not_offer_to_stop_trading(store, tmp_path):
    add(store, written(tmp_path, "dip.py", DIP.replace('"1h"', '"1h", risk=[ep.min_reward_risk(1.9)]')))
    result = review(store, "bot", ep.simulate_candles(4, interval="15m"), window_days=1, fee_bps=50)
    fixes = [fix for each in result.rounds for fix in each.fixes]
    assert fixes
    assert all(fix.checks["still_trading"].passed for fix in fixes)
    assert store.fixes_tried("bot") == 8


def test_the_search_does_not_pass_over_sys_exit(store, tmp_path):
    code = (
        "import sys\nimport edgeproof as ep\n@ep.strategy(every='1h')\ndef buys(market, hours: int = 2):\n"
        "    return ep.long(minutes=120) if hours == 2 else sys.exit()\n"
    )
    add(store, written(tmp_path, "buys.py", code))
    with pytest.raises(ep.StrategyError, match=r"sys\.exit"):
        review(store, "bot", ep.simulate_candles(4, interval="1h"), window_days=1, fee_bps=50)


def test_with_no_loss_there_is_no_review_and_the_slot_stays_free(store):
    add(store, GOOD_FIX)
    assert [reviewed(store).losses, reviewed(store).losses] == [0, 0]


def test_reviews_are_six_hours_apart_and_take_each_loss_once(store, clock, model, model_server):
    model_server.script = in_turn(advice())
    add_loser(store)
    assert reviewed(store, model=model).losses == 64
    clock.now += 6 * HOUR - 1
    with pytest.raises(NotDueError, match="6 hours apart"):
        reviewed(store, LATER_DATA, model=model)
    clock.now += 1
    assert reviewed(store, model=model).losses == 0
    assert reviewed(store, LATER_DATA, model=model).losses == 9


def test_no_review_starts_while_a_proposal_waits(store, clock):
    add_loser(store)
    reviewed(store)
    clock.now += DAY - 1
    with pytest.raises(NotDueError, match="Proposal 1"):
        reviewed(store, LATER_DATA)
    clock.now += 1
    assert reviewed(store, LATER_DATA).proposal == 2


@pytest.mark.parametrize(
    ("answers", "calls", "proposal"),
    [([[GOOD]], 1, 1), ([[USELESS], [GOOD]], 2, 1), ([[USELESS], [USELESS], [GOOD]], 2, None), ([[], [GOOD]], 1, None)],
)
def test_there_is_one_more_round_only_if_fixes_failed(store, model, model_server, answers, calls, proposal):
    model_server.script = in_turn(*(advice(*fixes) for fixes in answers))
    add_loser(store)
    assert (reviewed(store, model=model).proposal, len(model_server.requests)) == (proposal, calls)


def test_the_second_round_sees_the_results_and_answers_for_both_rounds(store, model, model_server):
    model_server.script = in_turn(advice(USELESS, {"position_pct": 500}, {"position_pct": 9}), advice(GOOD))
    add_loser(store)
    second = reviewed(store, model=model).rounds[1]
    results = model_server.requests[1].messages[-1]["content"]
    assert '"profitable":{"passed":false' in results
    assert "500 is not allowed" in results
    assert second.fixes[0].evidence.trials == 3 + 1  # and the backtest that made the history


@pytest.mark.parametrize("earlier", [[], [advice(USELESS)]], ids=["first round", "second round"])
@pytest.mark.parametrize("failure", [http_error(500), INVALID_JSON, REFUSAL, TRUNCATION, {"diagnosis": 1}])
def test_a_failed_call_uses_up_neither_the_losses_nor_the_slot(store, model, model_server, failure, earlier):
    model_server.script = in_turn(*earlier, failure, advice(GOOD))
    add_loser(store)
    with pytest.raises(ep.ServiceError):
        reviewed(store, model=model)
    assert (len(unreviewed(store)), store.fixes_tried("bot")) == (64, len(earlier))
    assert reviewed(store, model=model).proposal == 1
    assert not unreviewed(store)


def test_too_little_data_uses_up_nothing(store):
    add(store)
    with pytest.raises(ep.NotEnoughDataError):
        reviewed(store, launches(50))
    assert reviewed(store).losses == 64


def test_trials_count_for_good_wherever_the_data_overlaps(store, clock, model, model_server):
    model_server.script = in_turn(advice(GOOD, USELESS))
    add_loser(store)
    counts = []
    for hours in (96, 110, 200):
        number = reviewed(store, launches(hours), model=model).proposal
        counts.append(proposals.proposal(store, number)["evidence"]["trials"])
        proposals.approve(store, number, by="ann")
        store.rollback("bot", None, by="ann")
        clock.now += DAY
    # Each review adds two fixes and two runs of the current rules, of which its own baseline does not count against it.
    assert counts == [3, 7, 7]  # the last windows start at hour 104, after the first review's data
    with AgentStore(store.folder) as reopened:
        assert reopened.fixes_tried("bot") == 6


def test_of_two_reviews_that_overlap_only_one_is_kept(store, clock, model, model_server):
    def meanwhile(messages):
        with AgentStore(store.folder, clock) as other:
            reviewed(other)
        return advice(GOOD)

    model_server.script = meanwhile
    add_loser(store)
    with pytest.raises(NotDueError):
        reviewed(store, model=model)
    assert len(proposals.listed(store)) == 1


def test_a_misspelt_policy_is_not_taken_for_the_standard_one(store):
    add_loser(store)
    with pytest.raises(ep.InputError, match="policy"):
        reviewed(store, policy="Strict")


def test_an_engines_inspiring_day_is_left_out_from_midnight_to_midnight(store, model, model_server, tmp_path):
    # X falls by a fifth in the last hour of day two, and by a tenth in the hours on either side of that day.
    data = history({"X": [100] * 23 + [90] * 24 + [72] + [64.8] * 48, "Y": [100] * 96})
    model_server.script = in_turn(advice({"coin": "Y"}), advice())
    add(store, written(tmp_path, "hold.py", OWN_ENGINE))
    evidence = review(store, "bot", data, model=model, window_days=1, **FREE).rounds[0].fixes[0].evidence
    assert (evidence.gain_pct, evidence.gain_without_inspiring_trades_pct) == pytest.approx((35.2, 19))


def test_a_field_with_gaps_fails_the_fix_and_not_the_review(store, model, model_server):
    model_server.script = in_turn(advice({"filters.late.min": 1}, GOOD))
    add(store, RULES)
    data = DATA.with_columns(late=DATA["quality"].scatter(range(200), None))
    (only,) = reviewed(store, data, model=model).rounds
    assert (only.best, only.fixes[0].checks["valid"].value[:15]) == (1, "Not enough data")
