"""A sweep leads with the answer that `compare` gives on the same two runs."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from tests.validation.sweeps.cases import GRID, momentum, random_walk, trending


def cli(command):
    result = CliRunner().invoke(app, shlex.split(command.removeprefix("edgeproof")))
    assert result.exit_code == 0, result.output
    return result.stdout


def gentle_trends(days=120):
    """Stronger ones would make the signals too accurate to be believed."""
    return trending(days, seed=2, drift=0.0012)


def slow_momentum():
    """Its current values are far too slow for `gentle_trends`."""
    file = Path(momentum())
    file.write_text(file.read_text().replace("lookback: int = 4", "lookback: int = 96"))
    return file.name


@pytest.mark.parametrize("walk_forward", [False, True])
@pytest.mark.parametrize(("data", "step"), [(gentle_trends, "confirm"), (random_walk, "wait")])
def test_it_is_the_comparison_of_the_winner_with_the_current_values(data, step, walk_forward):
    result = ep.sweep(
        slow_momentum(),
        data(),
        {"lookback": [4, 8], "minutes": [180, 240]},
        walk_forward=walk_forward,
        workers=1,
        home="home",
    )
    runs = [ep.backtest(each, data()) for each in ("momentum.py", result.winner)]
    [compared] = ep.compare(*runs, home="home")
    assert (result.next_step, result.answer, result.comparison.trials) == (step, compared.answer, 4)
    assert replace(result.comparison, name="", confirm_command="") == replace(compared, name="", confirm_command="")


def test_with_no_workspace_its_own_trials_still_count():
    result = ep.sweep(
        slow_momentum(), gentle_trends(), {"lookback": [4, 8], "minutes": [180, 240]}, workers=1, fee_bps=10
    )
    assert (result.comparison.trials, result.comparison.trials_counted) == (4, False)
    assert result.comparison.confirm_command.endswith("--data PATH --fee-bps 10")


@pytest.mark.parametrize("default", [" = 96", ""])
def test_the_command_that_it_prints_confirms_the_winner(default):
    file = Path(momentum())
    file.write_text(file.read_text().replace("lookback: int = 4", f"lookback: int{default}"))
    gentle_trends(300).write_parquet("my prices.parquet")
    cli("holdout seal --from 2025-09-01 --home h")
    command = "sweep momentum.py --data 'my prices.parquet' --grid lookback=4,8 --set minutes=240 --fee-bps 4 --home h"
    swept = json.loads(cli(f"{command} --workers 1 --json"))
    assert swept["comparison"]["baseline"] == ("momentum" if default else "cash")
    assert " ".join(cli(command).split()).partition("returns ")[2].find(swept["answer"]) >= 0

    confirmed = json.loads(cli(f"{swept['confirm_command']} --json"))
    later = ep.backtest(
        file, "my prices.parquet", params=swept["winner"] | {"minutes": 240}, start="2025-09-01", fee_bps=4
    )
    assert confirmed["look"] == 1
    assert confirmed["return_pct"] == pytest.approx(later.return_pct)


def test_a_winner_that_is_the_current_values_calls_for_nothing():
    result = ep.sweep(momentum(), trending(), {"lookback": [4, 96]}, workers=1)
    assert (result.params, result.comparison.gain_pct, result.comparison.confirm_command) == ({"lookback": 4}, 0, None)


def test_a_period_too_short_to_compare_still_has_a_winner_and_an_answer():
    result = ep.sweep(momentum(), random_walk()[:40], GRID, workers=1)
    assert (result.next_step, result.comparison, "Not enough data" in result.answer) == ("wait", None, True)
    assert "Not enough data" in ep.save(result, "out").read_text()


@pytest.mark.parametrize(("minutes", "baseline"), [(60, "rules"), (90, "cash")])
def test_with_a_model_the_answer_costs_no_call(model_server, minutes, baseline):
    price = random_walk(3).close[0]

    def script(messages):
        prices = {
            "priceOpen": price,
            "priceTakeProfit": 1.2 * price,
            "priceStopLoss": 0.9 * price,
            "minuteEstimatedTime": 60,
        }
        return {"position": "long", "note": "", **prices}

    model_server.script = script
    rules = {"kind": "llm_signal", "every": "12h", "timeframes": {"1h": 2}, "max_minutes": minutes}
    with ep.Model("openai/gpt-4o-mini", base_url=model_server.url("openai")) as model:
        ep.backtest(rules, random_walk(3), model=model)
        each = len(model.calls)
        result = ep.sweep(rules, random_walk(3), {"max_minutes": [60, 120]}, model=model)
        assert len(model.calls) == 3 * each
    assert (result.comparison.baseline, result.comparison.trials) == (baseline, 2)
