import pytest

import edgeproof as ep
from edgeproof.agents.live.background_jobs import run_replay
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.market.clock import DAY
from edgeproof.market.simulation.candles import SIMULATION_START
from edgeproof.trials.ledger import TrialLedger
from tests.agents.live.helpers import ALWAYS, HOME, coded


@pytest.mark.parametrize(("sealed_day", "trials"), [(1, 2), (5, 0)])
def test_a_replay_that_passes_the_seal_counts_once_for_each_agent(sealed_day, trials, tmp_path):
    with AgentStore(HOME) as store, TrialLedger(HOME) as ledger:
        ledger.seal_from(seal := SIMULATION_START + sealed_day * DAY)
        for name in ("one", "two"):
            store.add(name, coded(ALWAYS), by="test")
    for hours in (48, 72):
        ep.simulate_candles(3, interval="1h").to_frame().head(hours).write_parquet(file := tmp_path / "X.parquet")
        with open_worker(Workspace(HOME), {}, replayed=[file]) as worker:
            codes = [warning.code for warning in run_replay(worker, WorkerSettings())]
    with TrialLedger(HOME) as ledger:
        assert (ledger.count(start=seal), "replay_passed_seal" in codes) == (trials, bool(trials))
