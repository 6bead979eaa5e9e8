import pytest

from edgeproof.errors import InputError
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


def test_a_prompt_longer_than_the_context_is_refused(real):
    history = [{"role": "user", "content": "1 2 3 4 5 " * 3000}, {"role": "assistant", "content": "Noted."}]
    with real(max_output_tokens=3) as model, pytest.raises(InputError, match="longer than the context"):
        model.call(history + question()[1:], Verdict)
