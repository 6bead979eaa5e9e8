"""A loss review: from new losses to fixes, through the gate, to a proposal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.history import import_backtest, with_own_funding
from edgeproof.agents.review import proposals
from edgeproof.agents.review.losses import LossBatch, Outcome, mark_reviewed, new_losses
from edgeproof.agents.review.model_reviewer import ModelReviewer
from edgeproof.agents.review.reviewer import Advice, Case, Reviewer, Suggestion
from edgeproof.agents.review.search import Search
from edgeproof.agents.store import SYSTEM, AgentStore, to_text
from edgeproof.errors import InputError, ServiceError
from edgeproof.llm.model import Model
from edgeproof.market.clock import HOUR, iso
from edgeproof.reports.documents.gate import gate_document
from edgeproof.strategies.base import Strategy
from edgeproof.validation.gate.judging import Fix, GateResult, changes_between, judge, vetted
from edgeproof.validation.gate.runner import GateRunner, GateSettings

SPACING = 6 * HOUR


class NotDueError(InputError):
    """It is too soon for another review, or a proposal is waiting."""


@dataclass(frozen=True)
class ReviewResult:
    agent: str
    reviewer: str = ""
    losses: int = 0
    diagnosis: str = ""
    rounds: Sequence[GateResult] = ()
    proposal: int | None = None


def review(store: AgentStore, name: str, data: Any, *, model: Model | None = None, **options: Any) -> ReviewResult:
    """Takes all new losses as one batch. Without a model, the built-in search reviews. The options are the gate's."""
    agent = store.agent(name)
    require_due(store, agent.name)
    strategy, options = store.strategy(agent.name, agent.definition), with_own_funding(agent, options)
    if agent.history_from in (None, "backtest"):
        trading = {key: value for key, value in options.items() if key not in GateSettings.model_fields}
        import_backtest(store, agent, data, model=model, **trading)
    batch = new_losses(store, agent.name, by_day=strategy.gate_terms.loses_by_day)
    if not batch.losses:
        return ReviewResult(agent.name)

    if agent.history_from == "file":
        batch = _with_facts(batch, strategy, data)
    # A run may ask for more than the agent's policy, but never for less.
    policy = "strict" if agent.policy == "strict" else options.get("policy") or "standard"
    runner = GateRunner(strategy, data, None, model=model, **{**options, "policy": policy})
    failures = store.db.all("SELECT count(*) FROM audit WHERE agent = ? AND action = 'review failed'", agent.name)[0][0]
    reviewer: Reviewer = ModelReviewer(model, failures) if model else Search()
    try:
        advice, rounds = _rounds(store, agent, reviewer, Case(batch, runner, agent.locked))
    except ServiceError as error:
        store.audit(agent.name, SYSTEM, "review failed", str(error))
        raise
    diagnosis = "\n\n".join(each.diagnosis for each in advice if each.diagnosis)
    result = ReviewResult(agent.name, reviewer.name, len(batch.losses), diagnosis, rounds)
    return replace(result, proposal=_record(store, agent, batch, result))


def require_due(store: AgentStore, name: str) -> None:
    last = store.db.all("SELECT max(time) FROM reviews WHERE agent = ?", name)[0][0]
    if last is not None and store.now() < last + SPACING:
        raise NotDueError(
            f"{name} was reviewed at {iso(last)}. Reviews are 6 hours apart, so wait until {iso(last + SPACING)}."
        )
    if waiting := proposals.listed(store, name, waiting_only=True):
        raise NotDueError(f"Proposal {waiting[0]['id']} for {name} is waiting. Approve or reject it first.")


def _with_facts(batch: LossBatch, strategy: Strategy, data: Any) -> LossBatch:
    """A user's file may not say what each token looked like, though the data does."""
    if not (facts := strategy.entry_facts(data)):
        return batch
    known = {each.id: facts(each.entry_time, each.symbol) for each in (*batch.losses, *batch.recent)}

    def completed(outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [replace(each, features={**each.features, **known[each.id]}) for each in outcomes]

    return replace(batch, losses=completed(batch.losses), recent=completed(batch.recent))


def _rounds(store: AgentStore, agent: Agent, reviewer: Reviewer, case: Case) -> tuple[list[Advice], list[GateResult]]:
    runner = case.runner
    advice: list[Advice] = []
    rounds: list[GateResult] = []
    while len(rounds) < 2 and (not rounds or rounds[-1].best is None):
        advice.append(given := reviewer.advise(case, rounds[0] if rounds else None))
        fixes = [_fix(suggestion, case) for suggestion in given.suggestions]
        valid = sum(fix.strategy is not None for fix in fixes)
        # A search's fixes are among the candidates that it scored. They count before any result is seen.
        counted = given.scored if advice[0].scored else valid
        store.count_trials(agent.name, runner.start, runner.end, counted)
        if not fixes:
            break
        earlier = max(store.trials(agent.name, runner.start, runner.end) - valid, 0)
        rounds.append(judge(runner, fixes, prior_trials=earlier, reviewed=True))
    return advice, rounds


def _fix(suggestion: Suggestion, case: Case) -> Fix:
    current, name = case.runner.current, suggestion.summary.strip() or "unnamed"
    if unlisted := [field for field in suggestion.changes if field.partition(".")[0] not in current.bounds()]:
        return Fix(name, fault=f"{unlisted[0]!r:.80} is not one of the fields that a fix may change.")
    try:
        strategy = current.with_params(suggestion.changes)
    except InputError as error:
        return Fix(name, fault=str(error))
    # A filter on a token's name would pick the winners by hindsight, or whatever token a name asks for.
    columns = {*case.runner.filterable(), *_filtered(current.fields())} - {"token", "symbol"}
    if others := _filtered(changes_between(current, strategy)) - columns:
        return Fix(name, fault=f"{min(others)!r:.80} is not one of the columns that a fix may filter on.")
    # Shrink each day by 1 ms at both ends, so that the neighbouring days keep their equity rows.
    inset = int(case.batch.table == "days")
    spans = [(loss.entry_time + inset, loss.exit_time - inset) for loss in suggestion.inspired_by]
    return vetted(Fix(name, strategy, inspiring=spans), current, case.locked)


def _filtered(fields: Iterable[str]) -> set[str]:
    return {name.removeprefix("filters.").rpartition(".")[0] for name in fields if name.startswith("filters.")}


def _record(store: AgentStore, agent: Agent, batch: LossBatch, result: ReviewResult) -> int | None:
    with store.db.transaction():
        require_due(store, agent.name)  # another review may have finished meanwhile
        documents = [gate_document(each) for each in result.rounds]
        facts = {"reviewer": result.reviewer, "losses": result.losses, "diagnosis": result.diagnosis}
        number = store.db.insert("reviews", agent=agent.name, time=store.now(), rounds=to_text(documents), **facts)
        mark_reviewed(store, batch, number)
        store.audit(agent.name, SYSTEM, "reviewed", f"{result.losses:,} losses, by {result.reviewer}")
        if not result.rounds or (best := result.rounds[-1].best) is None:
            return None
        winner = result.rounds[-1].fixes[best].strategy
        assert winner is not None
        alone = {**documents[-1], "fixes": [documents[-1]["fixes"][best]], "best": 0}
        return proposals.file_proposal(store, agent, number, winner.definition(), result.diagnosis, alone)
