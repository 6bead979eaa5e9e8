import pytest

from edgeproof.errors import InputError, ServiceError
from edgeproof.llm.model import Model
from tests.llm.asking import Verdict, ask, question

pytestmark = pytest.mark.parametrize("provider", ["ollama", "openai"])


@pytest.fixture
def real(real_model, provider):
    url = real_model.url + "/v1" * (provider == "openai")
    return lambda **settings: Model(f"{provider}/{real_model.name}", base_url=url, **settings)


def test_a_short_question_gets_a_valid_answer(real, real_model):
    with real(max_output_tokens=200) as model:
        call = ask(model)
    assert isinstance(call.answer, Verdict), call
    assert call.served_by == real_model.name
    assert min(call.input_tokens, call.output_tokens) > 0


def test_the_token_limit_holds(real):
    with real(max_output_tokens=3) as model:
        call = ask(model)
    assert (call.outcome, call.output_tokens) == ("truncated", 3)


def test_the_estimate_errs_high_and_a_hopeless_run_stops(real):
    rows = "2025-01-01 00:05,93576.1,93702.15,93489.03,93656.18,41.87\n" * 8
    candles = [{"role": "user", "content": f"open_time_utc,open,high,low,close,volume\n{rows}"}]
    with real(max_output_tokens=1, max_failures_in_a_row=1) as model, real(estimate=True) as planned:
        assert 400 < model.call(candles, Verdict).input_tokens < planned.call(candles, Verdict).input_tokens
        with pytest.raises(ServiceError, match="Raise max_output_tokens"):
            ask(model)


def test_a_prompt_longer_than_the_context_is_refused(real):
    history = [{"role": "user", "content": "1 2 3 4 5 " * 3000}, {"role": "assistant", "content": "Noted."}]
    with real(max_output_tokens=3) as model, pytest.raises(InputError, match="longer than the context"):
        model.call(history + question()[1:], Verdict)
