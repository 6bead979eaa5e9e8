"""The refusals are worded as those of Mistral, OpenAI, DeepSeek, OpenRouter and Anthropic."""

import pytest

from tests.llm.asking import ask
from tests.model_server import http_error

LIMITS = {"max_tokens", "max_completion_tokens"}
NO_NEW_LIMIT = http_error(422, "extra_forbidden, max_completion_tokens: Extra inputs are not permitted")
NO_OLD_LIMIT = http_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
NO_FORMAT = http_error(400, "This response_format type is unavailable now")
NO_ROUTE = http_error(404, "No endpoints found that can handle the requested parameters.")


@pytest.mark.parametrize(
    ("name", "refuses", "limits"),
    [
        ("qwen3", {}, ["max_tokens"] * 2),
        ("my-azure-name", {"max_tokens": NO_OLD_LIMIT}, ["max_tokens", *["max_completion_tokens"] * 2]),
        ("gpt-4o", {"max_completion_tokens": NO_NEW_LIMIT}, ["max_completion_tokens", *["max_tokens"] * 2]),
    ],
)
def test_one_token_limit_is_sent_and_a_refusal_switches_it_for_good(model, model_server, name, refuses, limits):
    model_server.refuses, asked = refuses, model(name=f"openai/{name}")
    assert [ask(asked, number).outcome for number in range(2)] == ["ok", "ok"]
    assert [limit for request in model_server.requests for limit in LIMITS & request.body.keys()] == limits


@pytest.mark.parametrize(
    ("provider", "refuses", "refused"),
    [
        ("openai", {"json_schema": NO_FORMAT}, 1),
        ("openai", {"response_format": NO_FORMAT, "max_completion_tokens": NO_NEW_LIMIT}, 3),
        ("openai", {"json_schema": http_error(400, "Unknown name 'x' at 'generation_config.response_schema'")}, 1),
        ("openrouter", {"json_schema": NO_ROUTE}, 1),
        ("anthropic", {"output_config": http_error(400, "'claude-3-haiku' does not support output format.")}, 1),
    ],
)
def test_a_refused_schema_goes_into_the_prompt(model, model_server, provider, refuses, refused):
    model_server.refuses, asked = refuses, model(provider)
    assert [ask(asked, number).outcome for number in range(3)] == ["ok"] * 3
    assert len(model_server.requests) == 3 + refused
    assert model_server.requests[-1].text.count('"enum": ["LONG", "SHORT", "NONE"]') == 1
    assert ask(model(provider, offline=True), 2).outcome == "ok"


@pytest.mark.parametrize(
    ("refuses", "requests"),
    [
        ({"max_tokens": NO_OLD_LIMIT, "max_completion_tokens": NO_NEW_LIMIT}, 2),
        ({"model": NO_FORMAT}, 3),
        ({"max_tokens": http_error(400, "max_tokens must be at most 2048")}, 1),
    ],
)
def test_a_refusal_that_no_other_way_mends_is_a_failure(model, model_server, refuses, requests):
    model_server.refuses = refuses
    assert (ask(model(name="openai/qwen3")).outcome, len(model_server.requests)) == ("provider_error", requests)
