from typing import Literal

from pydantic import BaseModel, Field

NAMES = {
    "anthropic": "anthropic/claude-haiku-4-5",
    "openai": "openai/gpt-4o-mini",
    "openrouter": "openrouter/openai/gpt-4o-mini",
    "ollama": "ollama/llama3.2:3b",
}
ANSWER = {"direction": "LONG", "quality": 4}


class Verdict(BaseModel):
    direction: Literal["LONG", "SHORT", "NONE"]
    quality: int = Field(ge=1, le=5)


def question(number=0):
    return [{"role": "system", "content": "Judge trades."}, {"role": "user", "content": f"Trade {number}?"}]


def ask(model, number=0, **options):
    return model.call(question(number), Verdict, **options)
