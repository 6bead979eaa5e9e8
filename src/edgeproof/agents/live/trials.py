"""A replay is a backtest. The seal does not stop it, so what it shows of the sealed dates must count."""

from dataclasses import replace

from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import iso
from edgeproof.notices import Notice
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord, digest


def count_past_seal(store: AgentStore) -> list[Notice]:
    """Each account that has passed the seal is one trial for each version of its rules, however often it goes on."""
    with TrialLedger(store.folder) as ledger:
        if (seal := ledger.seal) is None:
            return []
        records = []
        for number, agent, name in store.db.all("SELECT id, agent, name FROM books WHERE time > ?", seal):
            if run := paper_run(store, agent, name):
                key = digest(["replay", number, agent, name, store.agent(agent).version, seal])
                records.append(replace(TrialRecord.of_run(run, "replay"), key=key, replaces=()))
        ledger.record_all(records)
    text = f"The replay ran on the dates that are sealed from {iso(seal)}, so its accounts count as trials on them."
    return [Notice("replay_passed_seal", text)] if records else []
