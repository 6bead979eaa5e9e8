"""The next step, and the three sentences that give it to someone who knows no statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from edgeproof.notices import Notice
from edgeproof.validation.statistics.significance import LEVEL
from edgeproof.validation.verdict.assessment import Assessment
from edgeproof.validation.verdict.result import Comparison, NextStep

_NO_TRADING = "trading nothing would save more"
_MANY_MORE, _DEEPER_PCT = 1.3, 5
_FORWARD = ("confirm", "adopt")


@dataclass(frozen=True, kw_only=True)
class Grounds:
    """What the advice rests on, besides the figures of the comparison."""

    whole: Assessment
    skill: Assessment | None
    saves_on_an_edge: bool  # it saves costs, and has skill of its own that pays for the rest
    only_resized: bool
    size_ratio: float | None  # the candidate's average exposure over the baseline's
    doubts: Sequence[Notice]  # the warnings that make the candidate's run unreliable
    baseline_doubts: Sequence[Notice]
    unfairness: Notice | None
    yardstick: str | None  # what the baseline is, if it is no strategy
    same_dates: bool = False  # it is a look, but the candidate was chosen on these dates

    @property
    def subject(self) -> str:
        return "the strategy" if self.yardstick else "the new version"

    @property
    def bets(self) -> str:
        return "more" if self.size_ratio is None or self.size_ratio > 1 else "less"


class _Advice(NamedTuple):
    step: NextStep
    lead: str
    why: str


def advised(result: Comparison, grounds: Grounds, command: str) -> Comparison:
    step, lead, why = _allowing_for_doubts(_advice(result, grounds), result, grounds)
    loses = max(result.return_pct, result.baseline_return_pct) < 0
    if step in _FORWARD and loses:
        lead = f"Both lost money, so not trading did best; if you still trade, {lead[0].lower()}{lead[1:]}"
    answer = f"{lead} {_returns(result, grounds.yardstick, tell_loss=loses and step not in _FORWARD)} {why}"
    return replace(result, next_step=step, answer=answer, confirm_command=command if step == "confirm" else None)


def _allowing_for_doubts(advice: _Advice, result: Comparison, grounds: Grounds) -> _Advice:
    """Unchecked signals, such as coin flips, are not known to be wrong. They only rule out a step forward."""
    whose = {"its backtest": grounds.doubts, "the backtest that it is compared with": grounds.baseline_doubts}
    for run, doubts in whose.items():
        for doubt in doubts:
            if doubt.code != "unchecked_signals" or advice.step in _FORWARD:
                return _refusal(grounds, f"{run} cannot be trusted", doubt)
    if grounds.unfairness and (advice.step in _FORWARD or result.verdict == "better"):
        return _refusal(grounds, "this is not a fair comparison", grounds.unfairness)
    return advice


def _advice(result: Comparison, grounds: Grounds) -> _Advice:
    if result.reason.code in ("candidate_wiped_out", "wiped_out_on_few_trades", "both_wiped_out"):
        return _refusal(grounds, "it lost all of its money", result.reason)
    if result.verdict == "worse":
        return _refusal(grounds, "it did worse", "That gap is too large to be bad luck.")
    if grounds.only_resized:
        why = "That changes how much you risk, and is no sign of skill."
        return _refusal(grounds, f"it makes the same trades, and only bets {grounds.bets} on them", why)
    if result.verdict == "undecided":
        return _undecided(result, grounds)
    if _is_split(result) and result.skill_verdict == "better":
        return _earned(result, grounds, f"It chose its trades better, by more than {_luck(result)}.")
    if _is_split(result) and grounds.saves_on_an_edge:
        return _earned(result, grounds, "It keeps a real edge and pays less in costs, which is a real gain.")
    return _unearned(result, grounds)


def _refusal(grounds: Grounds, because: str, why: str) -> _Advice:
    return _Advice("keep", f"Do not adopt {grounds.subject}: {because}.", why)


def _earned(result: Comparison, grounds: Grounds, why: str) -> _Advice:
    if _is_unseen(result, grounds):
        data = "the test dates" if result.trials > 1 else "data that it was not chosen on"
        return _Advice("adopt", f"Adopt {grounds.subject}: it did better on {data}.", why)
    seen = "dates" if grounds.same_dates else "data"
    lead = f"Confirm {grounds.subject} on unseen dates first: it did better, but only on {seen} that you have seen."
    return _Advice("confirm", lead, why)


def _unearned(result: Comparison, grounds: Grounds) -> _Advice:
    """The gain is real, and is not shown to be skill."""
    source, more_days = _main_source(result), None
    if source == "skill" or (grounds.skill and grounds.skill.lone_p_value < LEVEL):
        if grounds.skill and _is_split(result):
            doubt, more_days = "it is not yet clear that it chose its trades better", grounds.skill.more_days
        else:
            doubt = "these curves cannot show whether that is skill"
        if other := _besides_skill(result, grounds):
            doubt = f"the gap comes mostly from {other}, and {doubt}"
    elif source == "costs" and result.return_pct > 0:
        doubt = "mostly by paying less in costs; that saving is real, though any strategy saves by trading less"
    elif source == "costs":
        why = f"The saving is real, but {_NO_TRADING}."
        return _refusal(grounds, "it is ahead mainly because it pays less in costs", why)
    elif source == "market":
        why = "That is no sign of skill, and it would do worse when prices go the other way."
        return _refusal(grounds, "it is ahead mainly because it leaned the way that the market went", why)
    elif grounds.bets == "less":
        why = f"Doing less of what loses money is no sign of skill: any costs saved are real, but {_NO_TRADING}."
        return _refusal(grounds, "it is ahead mainly because it bets less, or trades less often", why)
    else:
        why = "That is no sign of skill, and it would also lose more in a bad spell."
        return _refusal(grounds, "it is ahead mainly because it bets more, or trades more often", why)

    why = f"It is ahead by more than {_luck(result)}, but {doubt}."
    if not _is_unseen(result, grounds):
        return _earned(result, grounds, why)
    until = f" for about {_days(more_days)} of data" if more_days else ""
    return _Advice("wait", f"Wait{until}: {grounds.subject} did better, but has not shown an edge.", why)


def _undecided(result: Comparison, grounds: Grounds) -> _Advice:
    lead = f"Wait: this data cannot tell whether {grounds.subject} is better."
    if result.reason.code == "same_returns":
        return _Advice("wait", "Wait: the change made no difference on this data.", "Other dates may show one.")
    if result.reason.code != "within_luck":
        more = f"; about {_days(result.more_days)} of data could settle it" if result.more_days else ""
        return _Advice("wait", lead, f"{result.reason.removesuffix('.')}{more}.")

    if result.gain_pct < 0:
        lead = f"Wait: there is no sign that {grounds.subject} is better, and no proof that it is worse."
    if _stands_out_alone(result, grounds) and (result.trials > 1 or (result.look or 0) > 1):
        gap = f"That would be convincing on a first try, but luck can make one of {_tries(result)} look this good"
        if not _is_unseen(result, grounds):
            lead = f"Confirm {grounds.subject} on unseen dates first: it looks promising, but is not proven."
            return _Advice("confirm", lead, f"{gap}.")
    elif result.gain_pct > 0 and (source := _besides_skill(result, grounds)):
        gap = f"The gap comes mostly from {source}, and could be luck"
    else:
        gap = "A gap of that size could be luck"
    if result.more_days:
        truth = "it really is worse" if result.gain_pct < 0 else "it is real"
        gap += f"; if {truth}, about {_days(result.more_days)} of data would show it"
    elif result.needed_gain_pct:
        gap += f"; to rule luck out, it had to be {_figure(result.needed_gain_pct)[1:]} percentage points ahead"
    return _Advice("wait", lead, f"{gap}.")


def _is_unseen(result: Comparison, grounds: Grounds) -> bool:
    return result.look is not None and not grounds.same_dates


def _is_split(result: Comparison) -> bool:
    """A part that is unknown is left in the skill."""
    return result.skill_verdict is not None and None not in result.gain_parts_pct.values()


def _main_source(result: Comparison) -> str:
    known = {name: part for name, part in result.gain_parts_pct.items() if part is not None}
    return max(known, key=known.__getitem__)


def _besides_skill(result: Comparison, grounds: Grounds) -> str | None:
    """The main source of a gain, unless that is skill."""
    sources = {"size": f"betting {grounds.bets}", "costs": "lower costs", "market": "the way that the market went"}
    return sources.get(_main_source(result))


def _stands_out_alone(result: Comparison, grounds: Grounds) -> bool:
    seems_skill = grounds.skill.lone_p_value < LEVEL if grounds.skill else _main_source(result) == "skill"
    return seems_skill and grounds.whole.lone_p_value < LEVEL


def _returns(result: Comparison, yardstick: str | None, *, tell_loss: bool) -> str:
    ours, theirs, hold = result.return_pct, result.baseline_return_pct, result.hold_return_pct
    said = f"It returned {_figure(ours)}% against {_figure(theirs)}% for {yardstick or 'the current one'}"
    if result.trades is not None and result.baseline_trades is not None and not yardstick:
        fewer, more = sorted((result.trades, result.baseline_trades))
        if more > _MANY_MORE * fewer:
            said += (
                f", with {result.trades:,} trade{'' if result.trades == 1 else 's'} against {result.baseline_trades:,}"
            )
    if result.breakdown and ours > theirs and not yardstick:
        fall, usual = (side.max_drawdown_pct for side in (result.breakdown.candidate, result.breakdown.baseline))
        if fall > max(_MANY_MORE * usual, usual + _DEEPER_PCT):
            said += f", though its worst fall was {fall:.0f}% against {usual:.0f}%"
    both = ["lost money"] if tell_loss else []
    if hold and not yardstick and max(ours, theirs) < hold:
        both.append(f"did worse than buy-and-hold ({_figure(hold)}%)")
    return f"{said}; both {' and '.join(both)}." if both else f"{said}."


def _luck(result: Comparison) -> str:
    said = "luck explains" if result.trials == 1 else f"luck explains, even after {_tries(result)}"
    return said if result.trials_counted or result.look else f"{said} (earlier trials were not counted)"


def _tries(result: Comparison) -> str:
    return f"{result.trials + (result.look or 1) - 1:,} tries"


def _days(days: float) -> str:
    return f"{days:,.0f} more day{'' if days == 1 else 's'}"


def _figure(pct: float) -> str:
    return f"{pct:+,.{1 if abs(pct) >= 1 else 2}f}" if pct else "0"
