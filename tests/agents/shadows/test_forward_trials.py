"""Forward trials. The fix is made on the first 96 hours of the data."""

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.agents.live.feeds import Feeds
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.review import proposals
from edgeproof.agents.shadows import forward_trials
from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import DAY, HOUR, iso, parse_time
from edgeproof.reports.views.forward_trial import trial_section
from edgeproof.strategies.loading import load_strategy
from tests.agents.helpers import DATA, add_loser, filed, reviewed
from tests.agents.shadows.helpers import replay, until
from tests.strategies.tokens.helpers import at
from tests.validation.gate_cases import HOURS, RULES, launches

LATER = launches(172)
_is_new = pl.col("time") > at(60 * HOURS)
# The tokens that the fix avoids are now the ones that rise.
TURNED = LATER.with_columns(price_usd=pl.when(_is_new).then(2 - pl.col("price_usd")).otherwise("price_usd"))


def span(store):
    trial = proposals.proposal(store, 1)["trial"]
    return tuple((parse_time(trial[key], key) - parse_time(at(0), "")) / HOUR for key in ("start", "end"))


def test_a_strict_proposal_waits_is_tried_on_new_data_and_is_then_offered(store, clock):
    proposal = filed(store, "strict")
    assert (proposal["status"], proposal["trial"], proposal["expires_at"]) == ("trial", None, None)
    clock.now += 5 * DAY
    replay(store, until(120, LATER), trial_days=3)
    assert span(store) == (96, 168)
    with pytest.raises(ep.InputError, match="waits for its forward trial"):
        proposals.approve(store, 1, by="bob")

    replay(store, until(167, LATER), trial_days=0.5)
    assert (proposals.proposal(store, 1)["status"], span(store)) == ("trial", (96, 168))
    clock.now += 5 * DAY
    replay(store, LATER, trial_days=30)
    proposal = proposals.proposal(store, 1)
    trial = proposal["trial"]
    assert (proposal["status"], proposal["expires_at"]) == ("pending", iso(clock.now + DAY))
    assert (trial["verdict"], trial["in_sample"], trial["replayed"], span(store)) == ("better", False, True, (96, 168))

    new = LATER.filter(_is_new, pl.col("time") <= at(60 * 168))
    for side, key, rules in (("current", "baseline_return_pct", RULES), ("fix", "return_pct", proposal["rules"])):
        assert paper_run(store, "bot", f"trial 1 {side}").equity["time"][[0, -1]].to_list() == [at(5820), at(10080)]
        assert trial[key] == pytest.approx(ep.backtest(rules, new, gas_usd=0).return_pct)
    assert (trial["next_step"], "parts_estimated" in trial["warning_codes"]) == ("adopt", False)
    assert store.agent("bot").version == 1
    assert proposals.approve(store, 1, by="bob")


@pytest.mark.parametrize(
    ("policy", "data", "days", "verdict", "status"),
    [
        ("strict", TURNED, 3, "worse", "failed"),
        ("strict", LATER, 0.25, "undecided", "failed"),
        ("standard", TURNED, 3, "worse", "failed"),
        ("standard", LATER, 0.25, "undecided", "pending"),
    ],
)
def test_what_each_verdict_leads_to(store, policy, data, days, verdict, status):
    if filed(store, policy)["status"] == "pending":
        proposals.request_forward_trial(store, 1, by="bob")
    replay(store, data, trial_days=days)
    proposal = proposals.proposal(store, 1)
    assert (proposal["trial"]["verdict"], proposal["status"]) == (verdict, status)
    with pytest.raises(ep.InputError, match="no trial can be started"):
        proposals.request_forward_trial(store, 1, by="bob")
    if status == "failed":
        with pytest.raises(ep.InputError, match="its forward trial was"):
            proposals.approve(store, 1, by="bob")


def test_a_requested_trial_stops_the_24_hours_and_uses_nothing_already_seen(store, clock):
    edges = [parse_time(edge, "") for edge in filed(store, "standard")["gate"]["window_edges"]]
    replay(store, until(110, LATER))
    proposals.request_forward_trial(store, 1, by="bob")
    clock.now += 2 * DAY
    replay(store, until(120, LATER))
    assert proposals.proposal(store, 1)["status"] == "trial"
    assert span(store) == (110, 110 + (edges[-1] - edges[0]) / HOUR)


def test_a_strict_trial_uses_no_step_that_the_reviewer_could_see(store):
    add_loser(store, policy="strict")
    replay(store, until(110, LATER))
    assert reviewed(store, DATA).proposal == 1
    replay(store, until(120, LATER), trial_days=1)
    assert span(store) == (110, 134)


def test_a_trial_does_not_run_out_before_the_agents_first_step(store):
    filed(store, "strict")
    replay(store, LATER.filter(pl.col("time") >= at(60 * 150)), trial_days=3)
    assert span(store) == pytest.approx((150, 222))


def test_a_live_trial_starts_no_earlier_than_it_was_asked_for(store, clock):
    clock.now = parse_time(at(60 * 105), "")
    filed(store, "standard")
    replay(store, DATA)
    proposals.request_forward_trial(store, 1, by="bob")
    workspace = Workspace(store.folder)
    forward_trials.run_forward_trial(store, 1, Feeds(workspace), Models(workspace, clock), 1, 60)
    assert span(store) == (105, 129)


def test_a_trial_waits_while_the_agent_is_paused(store):
    filed(store, "strict")
    replay(store, until(100, LATER), trial_days=1)
    store.pause("bot", True, by="ann")
    replay(store, until(130, LATER))
    proposal = proposals.proposal(store, 1)
    assert (proposal["status"], proposal["audit"][-1]["action"], span(store)) == ("trial", "trial waits", (96, 150))
    assert "paused" in str(trial_section(proposal))
    store.pause("bot", False, by="ann")
    replay(store, LATER)
    trial = proposals.proposal(store, 1)["trial"]
    assert (trial["waiting"], "verdict" in trial, span(store)) == (False, True, (96, 150))
    assert paper_run(store, "bot", "trial 1 fix").end == at(60 * 150)


def test_a_trial_on_live_steps_is_not_called_replayed_for_an_earlier_replay(store):
    filed(store, "strict")
    replay(store, until(100, LATER), trial_days=3)
    assert proposals.proposal(store, 1)["progress"]["replayed"]
    store.db.run("UPDATE steps SET ready = time + 1 WHERE time > ?", parse_time(at(60 * HOURS), ""))
    assert not proposals.proposal(store, 1)["progress"]["replayed"]


def test_a_fix_that_is_ahead_while_failing_does_not_pass(store):
    filed(store, "strict")
    replay(store, until(100, LATER), trial_days=3)
    store.db.run("INSERT INTO decisions SELECT id, time, '', 'failed', '', '', '' FROM books WHERE name LIKE '%fix'")
    replay(store, LATER)
    proposal = proposals.proposal(store, 1)
    assert proposal["status"] == "failed"
    assert "failed at 1 step" in proposal["note"]
    assert proposal["trial"]["reason_code"] == "ahead_while_failing"


def test_a_trial_ends_when_the_agent_is_wiped_out(store):
    filed(store, "strict")
    replay(store, until(100, LATER))
    store.db.run("UPDATE books SET state = json_set(state, '$.wiped_out', json('true')) WHERE name = ''")
    replay(store, until(101, LATER))
    assert "wiped out" in proposals.proposal(store, 1)["note"]


@pytest.mark.parametrize("status", ["void", "rejected"])
def test_a_rules_change_or_a_rejection_ends_a_trial(store, status):
    filed(store, "strict")
    replay(store, until(100, LATER), trial_days=3)
    if status == "void":
        store.change_rules("bot", load_strategy(RULES | {"position_pct": 5}).definition(), by="ann", reason="")
    else:
        proposals.reject(store, 1, by="ann")
    replay(store, LATER)
    proposal = proposals.proposal(store, 1)
    assert (proposal["status"], proposal["expires_at"]) == (status, None)
    assert "verdict" not in proposal["trial"]
