import json
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.ai_filters.judge import PROMPT
from edgeproof.ai_filters.train import ai_train
from edgeproof.errors import InputError, NotEnoughDataError, ServiceError, StrategyError
from edgeproof.llm.model import Model
from edgeproof.reports.documents.ai_filter import filter_document
from tests.ai_filters.rows import by_score, graded, old_row, row, write
from tests.model_server import INVALID_JSON, in_turn


def answer(direction, quality):
    return {"direction": direction, "quality": quality, "reason": "Because."}


def figures(result):
    """All but what says how much was paid this time."""
    return {key: value for key, value in filter_document(result).items() if key not in ("bill", "variants")}


def test_the_worked_case(model, model_server):
    trades = [("LONG", 30), ("LONG", -10), ("LONG", -20), ("SHORT", 5), ("SHORT", 0), ("LONG", 8)]
    answers = [("LONG", 5), ("LONG", 4), ("SHORT", 5), ("SHORT", 3), ("SHORT", 4)]
    model_server.script = in_turn(*(answer(*each) for each in answers), INVALID_JSON)
    path = write(row(at, profit, direction) for at, (direction, profit) in enumerate(trades))
    result = filter_document(ai_train(path, model=model(), parallel=1))

    assert [result[key] for key in ("tp", "fp", "tn", "fn", "errors")] == [1, 2, 1, 1, 1]
    rates = [result[f"{key}_pct"] for key in ("approval_rate", "precision", "disagreement_rate")]
    assert rates == pytest.approx([60, 100 / 3, 20])
    assert [result[f"expectancy_{key}"] for key in ("all", "approved", "per_signal")] == pytest.approx([1, 20 / 3, 4])
    assert [each["approved"] for each in result["thresholds"]] == [4, 4, 4, 3, 1]
    assert [(each["trades"], each["wins"]) for each in result["by_quality"]] == [(0, 0), (0, 0), (1, 1), (2, 0), (1, 1)]
    assert result["verdict"].startswith("Unreliable")
    assert len(model_server.requests) == 6


def test_an_abstention_is_a_veto_but_no_disagreement():
    score = ai_train(write([row(1)]), gate=lambda payload: answer("NONE", 5)).score
    assert (score.fn, score.abstention_rate_pct, score.disagreement_rate_pct, score.precision_pct) == (1, 100, 0, None)


def test_no_prompt_adapter_or_gate_sees_the_outcome(model, model_server):
    model_server.script = lambda messages: answer("LONG", 4)

    def seen(profit):
        given = []
        path = write([row(1, profit, tradeResult={"netProfit": profit}, testName=f"made {profit}")])
        ai_train(path, model=model(fresh=True))
        ai_train(path, model=model(), adapter=lambda *arguments: given.append(arguments) or "Well?")
        ai_train(path, gate=lambda *arguments: given.append(arguments) or 3)
        return given

    assert seen(12.5) == seen(-7.75) == [(row(1)["payload"],)] * 2
    first, _, second = model_server.requests
    assert first.body == second.body
    assert [first.messages[0]["content"], json.loads(first.messages[1]["content"])] == [PROMPT, row(1)["payload"]]


def test_a_second_run_makes_no_call(model, model_server):
    path = write(graded([1, 5, 4, 2, 5, 3], [-1, 2, -3, 4, 5, -6]))
    first = figures(ai_train(path, model=model()))
    assert figures(ai_train(path, model=model())) == figures(ai_train(path, model=model(offline=True))) == first
    assert len(model_server.requests) == 6


@pytest.mark.parametrize("limit", [{"max_calls": 5}, {"budget_usd": 0.1}])
def test_a_run_stopped_by_its_budget_resumes_to_the_same_result(model, model_server, limit):
    prices = {"input_usd_per_million": 0, "output_usd_per_million": 1000, "max_output_tokens": 20}
    path = write(graded([1, 5, 4] * 4, range(-6, 6)))
    with pytest.raises(ServiceError):
        ai_train(path, model=model(**prices, **limit))
    assert 0 < len(model_server.requests) <= 5
    resumed = ai_train(path, model=model(**prices))
    assert len(model_server.requests) == 12
    assert figures(resumed) == figures(ai_train(path, model=model(**prices, fresh=True)))
    assert resumed.variants[0].profit_after_bill == pytest.approx(resumed.score.profit_approved - 12 * 0.02)


def test_repeats_show_flips_and_only_the_first_sample_is_scored(model, model_server):
    model_server.script = in_turn(*(answer("LONG", quality) for quality in (5, 2, 1, 3)))
    (variant,) = ai_train(write([row(1), row(2)]), model=model(), repeat=2, parallel=1).variants
    assert (variant.flip_rate_pct, variant.answers["quality"].to_list()) == (50, [5, 1])


def test_the_latest_rows_are_chosen_by_time_within_the_dates():
    path = write(row(at) for at in (30, 3, 50, 26, 25, 24))
    assert ai_train(path, recent=2).trades["signal_id"].to_list() == ["id-30", "id-50"]
    within = ai_train(path, recent=0, since="2024-06-02", until="2024-06-02T06:00")
    assert within.trades["signal_id"].to_list() == ["id-24", "id-25", "id-26"]
    with pytest.raises(NotEnoughDataError, match="run from 2024-06-01T03"):
        ai_train(path, since="2025-01-01")


def test_variants_meet_the_same_rows_and_raise_the_bar(model, model_server):
    for name in "ab":
        Path(f"{name}.md").write_text(f"Prompt {name}")
    path = write(graded([5, 1, 1, 5, 2, 4, 1, 1], [3, -1, -1, 2, -1, 1, -1, -2]))
    result = ai_train(path, model=model(), prompt=["a.md", "b.md"], gate=by_score)
    assert [variant.name for variant in result.variants] == ["ollama/small, a.md", "ollama/small, b.md", "by_score"]
    assert {request.messages[0]["content"] for request in model_server.requests} == {"Prompt a", "Prompt b"}
    alone = ai_train(path, gate=by_score).score
    assert {variant.score.p_value for variant in result.variants} == {alone.p_value}
    assert result.score.p_value_adjusted == pytest.approx(3 * alone.p_value_adjusted)


def test_only_trades_after_the_cut_off_can_convince(model):
    wins = [at * at % 7 < 2 and at % 11 != 0 for at in range(60)]
    path = write(graded([5 if win else 1 for win in wins], [2 if win else -1 for win in wins]))
    unknown, early, late, past = (
        ai_train(path, model=model(model_cutoff=cutoff), recent=0).variants[0]
        for cutoff in (None, "2024-01-01", "2024-06-03", "2025-01-01")
    )
    assert [each.beats_chance for each in (unknown, early, late, past)] == [True, True, False, False]
    assert "may remember" in unknown.verdict
    assert "--model-cutoff" in unknown.warnings[0]
    assert not early.warnings
    assert [score.answered for score in late.cutoff_split.values()] == [48, 12]


def test_old_rows_are_sent_as_they_stand_or_refused(model, model_server):
    path = write([row(1), old_row(2)])
    for options in ({}, {"model": model(blind=True)}, {"model": model(), "adapter": str}):
        with pytest.raises(InputError, match="line 2: this old row"):
            ai_train(path, **options)
    assert not model_server.requests
    model_server.script = lambda messages: answer("LONG", 4)
    assert ai_train(path, model=model(), recent=1).score.tp == 1
    assert model_server.requests[0].text == "Judge it.\nSOLUSDT at 163.27, number 2"


def test_a_live_only_gate_is_skipped_with_a_word():
    @ep.live_only
    def news(payload):
        raise AssertionError

    path = write(graded([5], [1]))
    assert "news is live-only" in ai_train(path, gate=[news, by_score]).warnings[0]
    with pytest.raises(NotEnoughDataError, match="news is live-only"):
        ai_train(path, gate=news)


@pytest.mark.parametrize(
    ("gate", "error", "message"),
    [
        (lambda payload: payload["nothing"], StrategyError, r"(?s)line 1: <lambda> raised.*KeyError"),
        (lambda payload: None, InputError, "line 1: <lambda> returned None"),
        (lambda payload: 9, InputError, "'quality': 9 is not allowed"),
        ("absent.py:gate", InputError, "no such Python file"),
    ],
)
def test_a_faulty_gate_is_named(gate, error, message):
    with pytest.raises(error, match=message):
        ai_train(write([row(1)]), gate=gate)


@pytest.mark.parametrize(("provider", "path"), [("ollama", ""), ("openai", "/v1")])
def test_a_real_model_answers_in_shape(real_model, provider, path):
    Path("short.md").write_text("Rate the trade. Give a reason of three words.")
    with Model(f"{provider}/{real_model.name}", base_url=real_model.url + path, max_output_tokens=80) as model:
        rows = write([row(1), row(2, -1.0, "SHORT")])
        result = ai_train(rows, model=model, prompt="short.md", adapter=lambda each: each["signal"]["direction"])
    # So small a model may ramble on until it is cut off.
    assert set(result.variants[0].answers["outcome"]) <= {"ok", "truncated"}
    assert result.score.answered + result.score.errors == 2
    assert all(call.text.lstrip().startswith("{") and call.input_tokens for call in model.calls)
