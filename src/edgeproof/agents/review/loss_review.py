"""A loss review: from new losses to fixes, through the gate, to a proposal."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.history import import_backtest, with_own_terms
from edgeproof.agents.review import proposals
from edgeproof.agents.review.losses import LossBatch, Outcome, mark_reviewed, new_losses
from edgeproof.agents.review.model_reviewer import ModelReviewer
from edgeproof.agents.review.reproducing import reproduction_warnings
from edgeproof.agents.review.reviewer import Advice, Case, Reviewer, Suggestion
from edgeproof.agents.review.search import Search
from edgeproof.agents.store import SYSTEM, AgentStore, to_text
from edgeproof.errors import InputError, ServiceError, StrategyError
from edgeproof.llm.model import Model
from edgeproof.market.clock import HOUR, iso
from edgeproof.notices import Notice
from edgeproof.reports.documents.gate import gate_document
from edgeproof.results.run import Run
from edgeproof.strategies.base import Strategy
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.gate.counting import GateTrials
from edgeproof.validation.gate.judging import Fix, changes_between, judge, vetted
from edgeproof.validation.gate.results import GateResult
from edgeproof.validation.gate.runner import GateRunner, GateSettings
from edgeproof.validation.verdict.commands import confirm_command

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
    seal: int | None = None
    warnings: Sequence[Notice] = ()


def review(
    store: AgentStore,
    name: str,
    data: Any,
    *,
    model: Model | None = None,
    sealed: bool = True,
    confirm_flags: Mapping[str, Any] | None = None,
    **options: Any,
) -> ReviewResult:
    """Takes all new losses as one batch. Without a model, the built-in search reviews. The options are the gate's.

    With `sealed`, it sees nothing past the workspace's seal. `confirm_flags` go in a proposal's confirm command.
    """
    agent = store.agent(name)
    require_due(store, agent.name)
    strategy, options = store.strategy(agent.name, agent.definition), with_own_terms(agent, options)
    if agent.history_from in (None, "backtest"):
        trading = {key: value for key, value in options.items() if key not in GateSettings.model_fields}
        import_backtest(store, agent, data, model=model, **trading)
    with TrialLedger(store.folder) as ledger:
        seal = ledger.seal if sealed else None
        batch = new_losses(store, agent.name, by_day=strategy.gate_terms.loses_by_day, seal=seal)
        if not batch.losses:
            return ReviewResult(agent.name, seal=seal)
        if agent.history_from == "file":
            batch = _with_facts(batch, strategy, data)
        # A run may ask for more than the agent's policy, but never for less.
        policy = "strict" if agent.policy == "strict" else options.get("policy") or "standard"
        runner = GateRunner(strategy, data, None, model=model, seal=seal, **{**options, "policy": policy})
        case = Case(batch, GateTrials(runner, ledger, "review", agent.name), agent.locked)
        result = _reviewed(store, agent, case, model)
        if agent.history_from == "file":
            result = _with_warnings(result, reproduction_warnings(store, agent.name, _longest_run(runner)))
    return replace(result, seal=seal, proposal=_record(store, agent, batch, result, confirm_flags or {}))


def _longest_run(runner: GateRunner) -> Run:
    try:
        return runner.whole(runner.current, runner.baseline)
    except (InputError, StrategyError):  # the gate says so itself
        return runner.baseline


def _with_warnings(result: ReviewResult, warnings: Sequence[Notice]) -> ReviewResult:
    """In each round too, so that a proposal carries them."""
    rounds = [replace(each, warnings=(*warnings, *each.warnings)) for each in result.rounds]
    return replace(result, rounds=rounds, warnings=warnings)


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
    known = {
        each.id: facts(each.entry_time, each.symbol) if each.entry_time else {}
        for each in (*batch.losses, *batch.recent)
    }

    def completed(outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [replace(each, features={**each.features, **known[each.id]}) for each in outcomes]

    return replace(batch, losses=completed(batch.losses), recent=completed(batch.recent))


def _reviewed(store: AgentStore, agent: Agent, case: Case, model: Model | None) -> ReviewResult:
    failures = store.db.all("SELECT count(*) FROM audit WHERE agent = ? AND action = 'review failed'", agent.name)[0][0]
    reviewer: Reviewer = ModelReviewer(model, failures) if model else Search()
    advice: list[Advice] = []
    rounds: list[GateResult] = []
    try:
        while len(rounds) < 2 and (not rounds or rounds[-1].best is None):
            advice.append(reviewer.advise(case, rounds[0] if rounds else None))
            if not (fixes := [_fix(suggestion, case) for suggestion in advice[-1].suggestions]):
                break
            rounds.append(judge(case.trials, fixes, reviewed=True))
    except ServiceError as error:
        store.audit(agent.name, SYSTEM, "review failed", str(error))
        raise
    diagnosis = "\n\n".join(each.diagnosis for each in advice if each.diagnosis)
    return ReviewResult(agent.name, reviewer.name, len(case.batch.losses), diagnosis, rounds)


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
    spans = [(loss.entry_time + inset, loss.exit_time - inset) for loss in suggestion.inspired_by if loss.entry_time]
    return vetted(Fix(name, strategy, inspiring=spans), current, case.locked)


def _filtered(fields: Iterable[str]) -> set[str]:
    return {name.removeprefix("filters.").rpartition(".")[0] for name in fields if name.startswith("filters.")}


def _record(
    store: AgentStore, agent: Agent, batch: LossBatch, result: ReviewResult, confirm_flags: Mapping[str, Any]
) -> int | None:
    with store.db.transaction():
        require_due(store, agent.name)  # another review may have finished meanwhile
        documents = [gate_document(each) for each in result.rounds]
        facts = {"reviewer": result.reviewer, "losses": result.losses, "diagnosis": result.diagnosis}
        number = store.db.insert("reviews", agent=agent.name, time=store.now(), rounds=to_text(documents), **facts)
        mark_reviewed(store, batch, number)
        store.audit(agent.name, SYSTEM, "reviewed", f"{result.losses:,} losses, by {result.reviewer}")
        if not result.rounds or (best := (last := result.rounds[-1]).best) is None:
            return None
        fix = last.fixes[best]
        assert fix.strategy is not None
        command = confirm_command(str(proposals.next_number(store)), **confirm_flags)
        alone = replace(last, fixes=(fix,)).with_confirm_commands([command.replace("confirm", "proposals confirm", 1)])
        definition = fix.strategy.definition()
        return proposals.file_proposal(store, agent, number, definition, result.diagnosis, gate_document(alone))
