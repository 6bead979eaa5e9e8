import pickle
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.market.clock import Period
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.sweeps.payload import WorkerPayload
from edgeproof.validation.sweeps.trials import Clock, Runner, SweepTerms
from tests.validation.sweeps.cases import momentum, random_walk

TOKENS = Path(__file__).parents[3] / "examples" / "tokens" / "momentum.toml"


def packed(reference, data):
    strategy = load_strategy(reference)
    export_dir = Path("chunks") if strategy.has_entries else None
    terms = SweepTerms(strategy.freeze(Setup.of(data), ())[0], Period(), {}, export_dir=export_dir)
    replay = strategy.replay(terms.setup())
    clock = Clock(replay.first, replay.last)
    payload = WorkerPayload(strategy.name, strategy.definition(), strategy.fields().get("code"), terms, clock)
    return Runner(strategy, terms, clock), pickle.loads(payload.pack())


@pytest.mark.parametrize("kind", ["signal", "token frame", "token file", "engine"])
def test_every_kind_runs_the_same_once_it_is_unpacked(kind):
    if kind == "signal":
        reference, data = momentum(), random_walk()
    elif kind == "engine":
        reference, data = {"kind": "carry"}, ep.simulate_history(20)
    else:
        reference, data = TOKENS, ep.simulate_launches(0.5, launches_per_hour=20)
        if kind == "token file":
            data.write_parquet(data := "tokens.parquet")
    runner, payload = packed(reference, data)
    here, there = (each.run({"only": {}})["only"] for each in (runner, payload.runner(Path())))
    assert (here.equity.tolist(), here.chunk) == (there.equity.tolist(), there.chunk)


def test_code_that_was_edited_meanwhile_is_refused():
    _, payload = packed(momentum(), random_walk())
    momentum("lookback += 1")
    with pytest.raises(ep.InputError, match="changed after it was loaded"):
        payload.runner(Path())
