import json
import sqlite3
from contextlib import closing

import pytest

from edgeproof.agents.review.model_reviewer import Review
from edgeproof.ai_filters.judge import Answer
from edgeproof.llm.bill import bill_warnings
from edgeproof.llm.reading import read_answer
from edgeproof.strategies.signals.models.llm_signal import SignalAnswer
from tests.llm.asking import ANSWER, NAMES, Verdict, ask
from tests.model_server import in_turn, raw_body

FIELDS = {"direction": "LONG", "quality": 4, "reason": "It's {up}, </think>"}
GOOD = json.dumps(FIELDS)
OTHER = json.dumps({"direction": "SHORT", "quality": 2, "reason": "Down"})
PLAIN = json.dumps(FIELDS | {"reason": "Up"})


def but(**changes):
    return json.dumps(FIELDS | changes)


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"\ufeffHere's my view {{of it}}, a 5\" candle {{:\n{GOOD}\nGood luck!",
        f"<think>Perhaps {OTHER}?</think>\n{GOOD}",
        f"Perhaps {OTHER}?</think>{GOOD}",
        f"[THINK]{OTHER}[/THINK]{GOOD}",
        f"<|channel|>analysis<|message|>{OTHER}<|end|><|channel|>final<|message|>{GOOD}",
        f"{GOOD}\nAgain: {but(direction='long')}",
        f'The form is {{"direction": "LONG or SHORT"}}, so: {GOOD}',
        f'{{"answer": {GOOD}}}',
        f"[{GOOD}]",
        json.dumps(GOOD),
        json.dumps([{"type": "thinking", "text": OTHER}, *({"type": "text", "text": t} for t in (GOOD[:9], GOOD[9:]))]),
        repr(FIELDS | {"sure": True}),
        """{direction: 'LONG', // a view\n quality: 4, reason: 'It\\'s {up}, </think>',}""",
        but(quality="4"),
        but(quality=4.0),
        but(direction=" Long"),
        but(confidence=0.9, otherwise=json.loads(OTHER)),
        json.dumps({name.upper(): value for name, value in FIELDS.items()}),
    ],
)
def test_a_reply_with_one_valid_answer_is_used(text):
    assert read_answer(text, Answer) == (Answer(**FIELDS), "")


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        (f"{GOOD} or else {OTHER}", "two different"),
        (f"[{GOOD}, {OTHER}]", "two different"),
        (f'{{"bull": {GOOD}, "bear": {OTHER}}}', "two different"),
        (GOOD[:-1] + ', "direction": "SHORT"}', "two values"),
        (but(Direction="SHORT"), "two values"),
        (f"<think>{PLAIN}</think> I cannot say.", "no JSON answer"),
        (f"<think>{PLAIN}", "no JSON answer"),
        (f"{PLAIN}</think>", "no JSON answer"),
        (json.dumps([{"type": "thinking", "thinking": json.loads(PLAIN)}]), "no JSON answer"),
        (GOOD[:-1], "no JSON answer"),
        (GOOD.replace("4", "0 4"), "no JSON answer"),
        (but(quality="4.5"), "quality"),
        (but(quality=-4), "quality"),
        (but(quality=None), "quality"),
        (but(direction="BUY"), "direction"),
        (but(quality=9, otherwise=json.loads(OTHER)), "quality"),
        pytest.param('{"a":' * 100_000, "", id="deep"),
        pytest.param('{"a" ? ' * 100_000, "over 100", id="many"),
    ],
)
def test_nothing_is_guessed(text, flaw):
    answer, detail = read_answer(text, Answer)
    assert answer is None
    assert flaw in detail


def test_the_prompts_example_is_an_answer_only_when_it_stands_alone():
    prompt = [f"Answer like {json.dumps(FIELDS, indent=2)}"]
    assert "quoted from the prompt" in read_answer(f"You want {GOOD}, but I cannot say.", Answer, prompt)[1]
    assert read_answer(f"<think>Hm.</think>```json\n{GOOD}\n```", Answer, prompt)[0] == Answer(**FIELDS)
    assert read_answer(f"I say {OTHER}", Answer, prompt)[0].direction == "SHORT"


def test_a_wait_needs_no_prices_but_a_trade_does():
    nulls = dict.fromkeys(SignalAnswer.model_fields)
    for wait in (nulls | {"position": "wait"}, {"position": "WAIT"}, {"position": "wait", "priceOpen": "N/A"}):
        assert read_answer(json.dumps(wait), SignalAnswer)[0].position == "wait"
    assert "priceOpen" in read_answer(json.dumps(nulls | {"position": "long", "note": ""}), SignalAnswer)[1]


@pytest.mark.parametrize(("value", "text"), [(40, "40"), ("40", "40"), (True, "true"), (None, "null"), ([1], "[1]")])
def test_a_reviewer_may_give_a_value_as_itself(value, text):
    fix = {"summary": 1, "changes": [{"field": "x", "value": value}], "inspired_by": ["1"]}
    review, _ = read_answer(json.dumps({"diagnosis": "", "fixes": [fix]}), Review)
    assert review.fixes[0].changes[0].value == text


@pytest.mark.parametrize("provider", NAMES)
def test_every_provider_is_read_alike(model, model_server, provider):
    model_server.script = in_turn('Sure!\n```json\n{"direction": "long", "quality": "4"}\n```')
    assert ask(model(provider)).answer == Verdict(**ANSWER)


@pytest.mark.parametrize("stop", ["stop", "STOP", "eos", None])
def test_content_may_come_in_parts_and_end_in_other_words(model, model_server, stop):
    message = {"content": [{"type": "text", "text": json.dumps(ANSWER)}]}
    model_server.script = in_turn(raw_body(json.dumps({"choices": [{"message": message, "finish_reason": stop}]})))
    assert ask(model()).answer == Verdict(**ANSWER)


def test_the_answer_may_come_as_a_call_of_a_tool(model, model_server):
    message = {"content": None, "tool_calls": [{"function": {"name": "answer", "arguments": json.dumps(ANSWER)}}]}
    choice = {"message": message, "finish_reason": "tool_calls"}
    model_server.script = in_turn(raw_body(json.dumps({"choices": [choice]})))
    assert ask(model()).answer == Verdict(**ANSWER)


def test_a_recorded_reply_is_read_afresh(model):
    ask(model())
    with closing(sqlite3.connect("r.sqlite")) as file, file:
        file.execute("UPDATE replies SET text = 'Here: ' || text")
    assert ask(model(offline=True)).answer == Verdict(**ANSWER)


def test_the_warning_shows_how_an_invalid_reply_begins_and_a_remedy(model, model_server):
    model_server.script = in_turn("I would\ngo long. " * 50)
    warning = next(bill_warnings([ask(model())]))
    assert "begins 'I would go long." in warning
    assert "Ask in the prompt" in warning
    assert len(warning) < 450
