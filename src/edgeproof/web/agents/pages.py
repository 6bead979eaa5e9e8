"""The pages of agents."""

from dataclasses import replace

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from edgeproof.agents.documents import agent_and_record
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.reports import blocks as b
from edgeproof.reports.views import agent as agent_view
from edgeproof.reports.views import run as run_view
from edgeproof.reports.views.agent import shadow_section
from edgeproof.reports.views.edge import edge_section
from edgeproof.reports.views.run_charts import equity_charts
from edgeproof.reports.wording import banners
from edgeproof.storage.home import with_home
from edgeproof.web.agents.actions import Signature, Switch, set_paused
from edgeproof.web.agents.cards import agent_card, state_of
from edgeproof.web.first_steps import steps_taken
from edgeproof.web.rendering import MOST_LISTED, page
from edgeproof.web.site import ThisSite, refused_as

router = APIRouter(include_in_schema=False)


@router.get("/")
def agents(site: ThisSite) -> Response:
    with site.store() as store:
        cards = [agent_card(store, name) for name in store.names()]
    return page(site, "agents.html", cards=cards, taken=None if cards else steps_taken(site))


@router.get("/agents/{name}")
def agent(site: ThisSite, name: str) -> Response:
    with site.store() as store:
        with refused_as(404):
            name = store.agent(name).name
        # Only candles give their benchmark quickly enough for a page.
        document, run = agent_and_record(store, name, market=family_of(store.agent(name).kind) == "candles")
        account = find_account(store, name)
        state = state_of(account, paused=document["paused"], now=store.now())
    opening, closing, tables = list[b.Block | None](), list[b.Block | None](), list[b.ReportTable | None]()
    if run:
        headline = b.Section(agent_view.PAPER, [b.Figures(headline=run_view.headline(run))])
        opening = [
            b.warnings([with_home(text, site.workspace.folder) for text in run.warnings]),
            headline,
            b.Section("", equity_charts(run)),
        ]
        figures = b.Section("Figures of the paper account", [b.Figures(run_view.run_figures(run))])
        closing = [figures, run_view.funnel(run, "Why it did or did not trade"), run_view.other_counts(run)]
        closed = run_view.trades_table(run.trades.drop_nulls("exit_time").sort("exit_time"), MOST_LISTED)
        tables = [replace(closed, title="Closed paper trades", rows=closed.rows[::-1], note="")]
    tables.append(agent_view.history_table(document, MOST_LISTED))
    cut_note = f"These are the newest {MOST_LISTED}. /api/agents/{name} has them all."
    return page(
        site,
        "agent.html",
        agent=document,
        state=state,
        error=account and account.error,
        has_record=run is not None,
        banners=banners(run.simulated, run.complete) if run else [],
        heading=agent_view.agent_heading(document),
        opening=[*opening, agent_view.open_trades(document), agent_view.history_section(document)],
        edge=edge_section(document["edge"]),
        versions=agent_view.versions(document),
        rules=agent_view.rules_table(document),
        terms=agent_view.terms_table(document),
        shadows=list(map(shadow_section, document["shadows"])),
        trades=[replace(table, page_rows=10, cut_note=cut_note) for table in tables if table and table.rows],
        closing=[*closing, agent_view.latest_events(document)],
    )


@router.post("/agents/{name}/{switch}")
def pause_or_resume(site: ThisSite, name: str, switch: Switch) -> Response:
    return RedirectResponse(f"/agents/{set_paused(site, name, switch, Signature())['name']}", 303)
