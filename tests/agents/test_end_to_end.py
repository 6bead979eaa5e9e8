"""From recording, through a loss, a review, a proposal and an approval, to trading on the new rules."""

import json
from functools import partial

from edgeproof.agents.live import background_jobs, downloads
from edgeproof.agents.live.recording import recorder_for
from edgeproof.agents.review import proposals
from edgeproof.agents.workspace import WorkerSettings
from edgeproof.market.clock import HOUR, SECOND
from edgeproof.market.snapshots.store import SnapshotStore
from tests.agents.helpers import advice, filed
from tests.agents.live.helpers import START, STEP, live, logged
from tests.service_server import serve
from tests.sources.tokens.services import Services, token

RULES = {"kind": "token_filter", "rank_by": "trades_1h", "position_pct": 10, "take_profit_pct": 15}
FIX = {"filters.trades_1h.max": 100}


def write_settings(desk, **values):
    lines = (f"{key} = {json.dumps(value)}" for key, value in values.items())
    (desk.workspace.folder / "edgeproof.toml").write_text("\n".join(lines))


def move_market(services, step):
    """Every third step two tokens start. Two steps on, the busy one has halved and the quiet one has risen."""
    number, age = 2 * (step // 3), step % 3
    for each, trades, later in ((number, 500, "0.5"), (number + 1, 50, "1.3")):
        for old in range(each % 2, each + 1, 2)[-2:]:
            is_new = old == each and age < 2
            services.launch(old, trades if is_new else 0, "1.0" if is_new else later, reserve_in_usd="8000000")


def test_from_recording_to_trading_on_approved_rules(model_server):
    model_server.script = lambda messages: advice(FIX)
    with serve(lambda request: (200, {})) as hook, live(webhook=hook.url) as desk:
        services, clock = Services(desk.clock), desk.clock
        desk.add(RULES, model="ollama/test", base_url=model_server.url("ollama"))

        def sleep(seconds):
            clock.now += round(seconds * SECOND)

        with serve(services.answer) as server:
            write_settings(desk, **services.settings(server.url), gecko_pages=1, window_days=1 / 24, follow_hours=1)
            with recorder_for(desk.workspace, ["gecko"], clock, sleep=sleep) as recorder:

                def run(steps):
                    for step in steps:
                        clock.now = START + step * STEP
                        move_market(services, step)
                        assert recorder.poll(clock.now).written
                        desk.worker.tick()

                run(range(54))
                assert len(losses := logged("closed")) > 10
                assert all(message["pnl"] < 0 for message in losses)

                desk.jobs = background_jobs.BackgroundJobs(desk.worker, WorkerSettings())
                desk.run_jobs()
                desk.worker.tick()
                assert logged("error") == []
                (offer,) = logged("proposal")
                assert (list(offer["changes"]), desk.store.agent("bot").version) == (list(FIX), 1)

                proposals.approve(desk.store, offer["proposal"], by="ann")
                run(range(54, 63))
                desk.run_jobs()

        bought = [message["symbol"] for message in logged("open") if message["version"] == 2]
        assert bought == [token(37), token(39), token(41)]
        assert logged("closed")[-1]["pnl"] > 0
        assert [request.json["id"] for request in hook.requests] == [message["id"] for message in logged()]
        assert desk.differences() == []


def test_the_worker_runs_the_recorder_for_an_agent_with_a_source(monkeypatch):
    with live() as desk:
        services = Services(desk.clock)
        services.launch(1, reserve_in_usd="8000000")

        def sleep(seconds):
            desk.clock.now += round(seconds * SECOND)
            if desk.clock.now > START + STEP // 2:
                raise RuntimeError("enough")

        monkeypatch.setattr(downloads, "recorder_for", partial(recorder_for, sleep=sleep))
        with serve(services.answer) as server:
            write_settings(desk, **services.settings(server.url))
            desk.add(RULES, source="gecko")
            desk.worker.tick()
            desk.run_jobs()
        desk.worker.tick()
        assert SnapshotStore(desk.workspace.snapshots).times() == [START]
        assert [message["symbol"] for message in logged("open")] == [token(1)]
        assert "recorder: RuntimeError" in logged("error")[0]["message"]


def test_the_worker_expires_proposals():
    with live() as desk:
        filed(desk.store)
        desk.worker.tick()
        desk.clock.now += 24 * HOUR
        desk.worker.tick()
        assert len(logged("proposal")) == 1
        assert desk.store.db.one("SELECT status FROM proposals")[0] == "expired"
