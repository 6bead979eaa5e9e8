"""Gates, reviews, proposals and agents for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from edgeproof.reports.agent_view import agent_view
from edgeproof.reports.blocks import Figure, figure
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.gate_view import FixView, GateView, gate_view
from edgeproof.reports.proposal_view import proposal_view, review_view
from edgeproof.reports.terminal import figures_block, grid_block, section_block
from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import counted, shown

_TONES = {"": "bold", "gain": "bold green", "loss": "bold red"}


def gate_summary(gate: Document) -> RenderableType:
    view = gate_view(gate)
    return spaced(heading(view.title, view.context), *banners(view.banners), _verdict(view), *_details(view))


def review_summary(review: Document) -> RenderableType:
    view = review_view(review)
    parts: list[RenderableType | None] = [heading(view.title, view.context)]
    if decisive := next(iter(view.rounds.values()), None):
        parts += [*banners(decisive.banners), _verdict(decisive)]
    parts.append(_analysis(view.analysis))
    for title, gate in view.rounds.items():
        parts += [heading(title, gate.context), *_details(gate)]
    return spaced(*parts, Text(view.outcome, "bold"))


def proposal_summary(proposal: Document) -> RenderableType:
    view = proposal_view(proposal)
    gate, (fix,) = view.gate, view.gate.fixes
    return spaced(
        heading(view.title, gate.context),
        *banners(gate.banners),
        _verdict(gate),
        _evidence(fix),
        _analysis(view.analysis),
        *(grid_block(grid) for grid in (fix.changes, gate.backtests, gate.windows, fix.checks) if grid),
        _warnings(gate.warnings),
        Text(view.standing, "bold"),
        grid_block(view.audit),
    )


def agent_summary(agent: Document) -> RenderableType:
    view = agent_view(agent)
    versions = (Group(Text(each.title), _indented(_facts(each.facts))) for each in view.how_it_improves)
    return spaced(
        heading(view.title, view.context),
        figures_block(view.figures),
        grid_block(view.rules),
        Group(Text("How it improves", "bold"), *versions),
        grid_block(view.audit),
    )


def calibration_summary(result: Document) -> RenderableType:
    trials = f"{counted(result['trials'], 'trial')} of {counted(result['fixes_per_trial'], 'placebo')}"
    rates = [
        Figure("Standard policy", shown("pct", result["standard_pass_pct"]), "of trials passed a placebo"),
        Figure("Strict policy", shown("pct", result["strict_pass_pct"]), "of trials passed a placebo"),
        Figure("Single placebos", shown("pct", result["placebo_pass_pct"]), "passed the checks"),
        figure("current_return_pct", result["current_return_pct"]),
    ]
    return spaced(
        heading("How often luck passes the gate", [trials, "each drops entries at random"]),
        *banners([SIMULATED] * result["simulated"]),
        Text(result["verdict"], "bold"),
        figures_block(rates),
    )


def spaced(*parts: RenderableType | None) -> RenderableType:
    first, *others = (part for part in parts if part is not None)
    return Group(first, *(Group("", part) for part in others))


def heading(title: str, context: Sequence[str] = ()) -> RenderableType:
    return Group(Text(title, "bold"), *[Text(" | ".join(context), "dim")] * bool(context))


def banners(texts: Iterable[str]) -> list[Text]:
    return [Text(text, "bold black on yellow") for text in texts]


def _verdict(view: GateView) -> Text:
    return Text(view.verdict, "bold" if view.convincing else "bold yellow")


def _details(view: GateView) -> list[RenderableType | None]:
    return [*map(_fix, view.fixes), _warnings(view.warnings), grid_block(view.windows), grid_block(view.backtests)]


def _fix(fix: FixView) -> RenderableType:
    grids = (grid_block(grid) for grid in (fix.changes, fix.checks) if grid)
    body = spaced(_evidence(fix), *grids, Text(fix.outcome, _TONES[fix.tone]))
    return Group(Text(f"{fix.label}: {fix.name}", "bold"), _indented(body))


def _evidence(fix: FixView) -> RenderableType | None:
    return section_block(fix.evidence) if fix.evidence else None


def _analysis(paragraphs: Sequence[str]) -> RenderableType | None:
    # Behind a bar, so that a model's words cannot pass for edgeproof's own.
    quote = Table.grid(padding=(0, 1))
    quote.add_column(style="dim")
    quote.add_column(overflow="fold")
    for paragraph in paragraphs:
        quote.add_row(">", Text(paragraph))
    return Group(Text("The reviewer's analysis", "bold"), quote) if paragraphs else None


def _warnings(warnings: Sequence[str]) -> RenderableType | None:
    return Group(*(Text.assemble(("Warning: ", "bold yellow"), text) for text in warnings)) if warnings else None


def _facts(facts: Mapping[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, text in facts.items():
        table.add_row(Text(name), Text(text))
    return table


def _indented(part: RenderableType) -> RenderableType:
    return Padding(part, (0, 0, 0, 2), expand=False)
