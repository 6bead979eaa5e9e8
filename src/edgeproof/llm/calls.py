"""What goes to a model, and what comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Message = Mapping[str, str]
Outcome = Literal["ok", "invalid", "truncated", "refused", "provider_error", "estimated"]

FAILURES: tuple[Outcome, ...] = ("invalid", "truncated", "refused", "provider_error")
# The stop reason of a request that was sent and never answered, which a provider may still charge for.
NO_REPLY = "no_reply"
_SHOWN_CHARACTERS = 120
_REMEDY = "Ask in the prompt for one JSON object and nothing else, or choose a model that follows a schema."


@dataclass(frozen=True)
class Reply:
    """What a provider said, as it is recorded. Here "ok" means only that the model finished."""

    outcome: Outcome
    text: str = ""
    detail: str = ""  # Why it failed, or a reason to doubt an answer
    stop_reason: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    latency_ms: float = 0.0
    served_by: str = ""
    cost_usd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Call(Reply):
    """A reply whose answer has been validated."""

    key: str  # Stands for the provider, the exact request and the sample number. Hexadecimal, so safe in a path.
    answer: Any = None  # An instance of the type asked for, if the outcome is "ok"
    replayed: bool = False

    def explanation(self) -> str:
        """Why it failed, in whole sentences. An invalid reply is shown, since its flaw alone seldom tells the cause."""
        flaw = f"{self.detail.rstrip('.')}."
        if self.outcome != "invalid":
            return flaw
        start = " ".join(self.text.split())[:_SHOWN_CHARACTERS]
        return f"{flaw} {f'The reply begins {start!r}' if start else 'The reply is empty'}. {_REMEDY}"


class ModelFailure(Exception):  # noqa: N818
    """A call gave no answer. It is an outcome to count, and no reason to stop a run."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.call = call

    def __str__(self) -> str:
        return f"the model gave no answer ({self.call.outcome}): {self.call.detail}"
