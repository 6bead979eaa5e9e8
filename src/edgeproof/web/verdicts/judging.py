"""The jobs that give a verdict on two saved runs."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.interop.results.saved import load_run
from edgeproof.reports.saving import save
from edgeproof.results.run import Recipe, Run
from edgeproof.validation.comparison import Comparison, compare
from edgeproof.validation.confirming import confirm
from edgeproof.validation.curves import CASH, HOLD
from edgeproof.validation.verdict.terms import always_pays_funding
from edgeproof.web.backtests.running import UNCHECKED, Rerun, terms_of
from edgeproof.web.data.importing import UploadedResult
from edgeproof.web.jobs.task import JobOutcome, Work, saved_run
from edgeproof.web.runs.saved import RERUN, SIDES, UPLOAD, UPLOADED_FILES, keep_note, read_note, run_folder, runs_folder
from edgeproof.web.runs.summaries import names_apart, run_summary

YARDSTICKS = (HOLD, CASH)


class VerdictRequest(BaseModel, extra="forbid"):
    baseline: str = Field(description="The id of the run in use, or hold, or cash.")
    candidate: str = Field(description="The id of the changed run.")
    prior_trials: int = Field(default=0, ge=0, description="How many others you have tried, outside this workspace.")


class Sides(VerdictRequest):
    format_version: Literal[1] = 1


@dataclass(frozen=True)
class ComparedRun:
    name: str
    folder: Path | None = None  # a yardstick has none

    def run(self, workspace: Workspace) -> Run | str:
        if self.folder is None:
            return self.name
        upload = read_note(self.folder, UPLOAD, UploadedResult)
        run = upload.read(workspace, self.folder / UPLOADED_FILES) if upload else load_run(self.folder)
        return replace(run, strategy=self.name)

    def rerun(self) -> Rerun | None:
        return read_note(self.folder, RERUN, Rerun) if self.folder else None

    def terms(self) -> dict[str, Any]:
        """All that it ran on but its rules and its dates. A yardstick has none."""
        if not (self.folder and (rerun := self.rerun())):
            return {}
        recipe = Recipe(**json.loads((self.folder / "run.json").read_bytes())["recipe"])
        settings = {name: value for name, value in recipe.settings.items() if name not in ("start", "end")}
        data = {"symbols": sorted(rerun.request.symbols), **rerun.request.model_dump(include={"interval", "market"})}
        funding = always_pays_funding(recipe)
        return dict.fromkeys(("maker_fee_bps", "instruments")) | settings | data | {"funding": funding}


def sides_of(workspace: Workspace, request: VerdictRequest) -> tuple[ComparedRun, ComparedRun]:
    if request.baseline == request.candidate:
        raise InputError("That is one run twice. Choose two different ones.")
    ids = [request.candidate] if request.baseline in YARDSTICKS else [request.baseline, request.candidate]
    folders = [run_folder(workspace, each) for each in ids]
    summaries = [run_summary(folder) for folder in folders]
    for each in summaries:
        if each["type"] != "run":
            raise InputError(f"{each['strategy']} is a {each['type']}. Choose a backtest or an uploaded result.")
    *baseline, candidate = map(ComparedRun, names_apart(summaries), folders)
    return baseline[0] if baseline else ComparedRun(request.baseline), candidate


def why_unconfirmable(baseline: ComparedRun, candidate: ComparedRun) -> str | None:
    if lacking := [side.name for side in (baseline, candidate) if side.folder and not side.rerun()]:
        return (
            f"Confirming runs both strategies again, and edgeproof has not kept the rules of {lacking[0]}. Choose runs "
            "from the Backtest page. For another tool's strategy, run it there on later dates, and compare the results."
        )
    before, after = baseline.terms(), candidate.terms()
    if differing := [name for name in after if name in before and before[name] != after[name]]:
        return (
            f"These runs differ in {', '.join(differing)}, and confirming tests only a change of rules. "
            "Backtest both on the same market, with the same cash and costs, and choose those runs."
        )
    return None


@dataclass(frozen=True)
class _Judging:
    request: VerdictRequest
    baseline: ComparedRun
    candidate: ComparedRun

    def saved(self, result: Comparison, work: Work) -> JobOutcome:
        out = runs_folder(work.workspace) / work.id
        keep_note(out, SIDES, Sides(**dict(self.request)))
        save(result, out)
        return saved_run(work.id)


class CompareTask(_Judging):
    def run(self, work: Work) -> JobOutcome:
        work.report("Reading the runs", None)
        baseline, candidate = (side.run(work.workspace) for side in (self.baseline, self.candidate))
        work.report("Testing the gain against luck", None)
        [result] = compare(baseline, [candidate], self.request.prior_trials, home=work.workspace.folder)
        # The page has a button in its place.
        return self.saved(replace(result, confirm_command=None), work)


class ConfirmTask(_Judging):
    def run(self, work: Work) -> JobOutcome:
        """The two runs had the same terms, so the candidate's serve for both."""
        work.report("Reading the data", None)
        current, fixed = self.baseline.rerun(), self.candidate.rerun()
        assert fixed
        with AgentStore(work.workspace.folder) as store:
            baseline = store.strategy("current", current.definition) if current else self.baseline.name
            fix = store.strategy("fix", fixed.definition)
            terms = terms_of(work.workspace, store, fixed.request, fixed.owner, fix.kind)
            unchecked = [UNCHECKED] if fixed.owner and store.agent(fixed.owner).live.check else []
        result = confirm(
            baseline,
            fix,
            home=work.workspace.folder,
            prior_trials=self.request.prior_trials,
            on_progress=lambda done_pct: work.report("Backtesting on the unseen dates", done_pct),
            **terms,
        )
        result = replace(result, name=self.candidate.name, baseline=self.baseline.name)
        return self.saved(replace(result, warnings=(*unchecked, *result.warnings)), work)
