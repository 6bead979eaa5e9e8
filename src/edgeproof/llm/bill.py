"""What a run's calls cost, and how many of them failed."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from edgeproof.llm.calls import FAILURES, NO_REPLY, Call
from edgeproof.notices import Notice

TOLERATED_FAILURES_PCT = 5


def bill(calls: Iterable[Call]) -> dict[str, Any]:
    """`cost_usd` includes replayed answers, since trading live would pay for each. Estimated calls are left out."""
    made = [call for call in calls if call.outcome != "estimated"]
    new = [call for call in made if not call.replayed]
    outcomes = Counter(call.outcome for call in made)
    failures = len(made) - outcomes["ok"]
    return {
        "calls": len(made),
        "new_calls": len(new),
        "failures": failures,
        **{kind: outcomes[kind] for kind in FAILURES},
        "failure_rate_pct": 100 * failures / len(made) if made else None,
        "reliable": 100 * failures <= TOLERATED_FAILURES_PCT * len(made),
        **_usage(made),
        "paid_now_usd": _usage(new)["cost_usd"],
    }


def bill_warnings(calls: Iterable[Call]) -> Iterator[Notice]:
    calls = list(calls)
    figures = bill(calls)
    if not figures["reliable"]:
        kinds = ", ".join(f"{figures[kind]} {kind.replace('_', ' ')}" for kind in FAILURES if figures[kind])
        first = next(call for call in calls if call.outcome in FAILURES)
        yield Notice(
            "model_unreliable",
            f"This result is unreliable: {figures['failures']} of {figures['calls']} model calls failed ({kinds}), "
            f"which is over {TOLERATED_FAILURES_PCT}%. The first: {first.explanation()}",
        )
    if any(call.cost_usd is None for call in calls):
        yield Notice(
            "model_price_unknown",
            "The model's price is unknown, so its bill is not counted and a budget may not stop it. "
            "Set input_usd_per_million and output_usd_per_million, or use --max-calls.",
        )
    if lost := sum(call.stop_reason == NO_REPLY for call in calls):
        yield Notice(
            "model_no_reply",
            f"No reply came to {lost} of the model calls. A charge for those would not be in the bill.",
        )
    doubts = {call.detail for call in calls if call.outcome == "ok" and call.detail}
    yield from (Notice("model_answer_in_doubt", doubt) for doubt in sorted(doubts))


def unknown_cutoff_warning(flattered: str, more: str) -> Notice:
    return Notice(
        "cutoff_unknown",
        "It is unknown whether the model was trained on this period: give --model-cutoff. "
        f"A model that remembers prices flatters its {flattered}.{more}",
    )


def estimate(calls: Iterable[Call]) -> dict[str, Any]:
    """`calls`, the tokens and the cost are those still to pay for. A repeated request counts once."""
    distinct = {call.key: call for call in calls}.values()
    to_make = [call for call in distinct if call.outcome == "estimated"]
    return {"calls": len(to_make), "recorded": len(distinct) - len(to_make), **_usage(to_make)}


def _usage(calls: list[Call]) -> dict[str, Any]:
    costs = [call.cost_usd for call in calls if call.cost_usd is not None]
    return {
        "input_tokens": sum(call.input_tokens for call in calls),
        "output_tokens": sum(call.output_tokens for call in calls),
        # An exact sum does not depend on the order in which concurrent calls finished.
        "cost_usd": math.fsum(costs) if len(costs) == len(calls) else None,
    }
