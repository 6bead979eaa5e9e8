"""The pages of agents, proposals and runs."""

import re
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from edgeproof.agents.documents import agent_document
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.review import proposals
from edgeproof.reports import blocks as b
from edgeproof.reports.views import agent as agent_view
from edgeproof.reports.views import run as run_view
from edgeproof.reports.views.agent import shadow_section
from edgeproof.reports.views.proposal import evidence_report
from edgeproof.reports.views.run_charts import equity_charts
from edgeproof.reports.wording import banners
from edgeproof.web import runs
from edgeproof.web.cards import agent_card, state_of
from edgeproof.web.guards import COOKIE, same_secret, session_of
from edgeproof.web.rendering import bare_page, page
from edgeproof.web.site import Decision, Signature, Switch, ThisSite, decide_proposal, refused_as, set_paused

_MOST_ROWS = 300
_OWN_PAGE = re.compile(r"(/\w[\w.-]*)+", re.ASCII)  # a browser takes //name for another site

router = APIRouter(include_in_schema=False)


@router.get("/")
def agents(site: ThisSite) -> Response:
    with site.store() as store:
        cards = [agent_card(store, name) for name in store.names()]
    return page(site, "agents.html", cards=cards)


@router.get("/agents/{name}")
def agent(site: ThisSite, name: str) -> Response:
    with site.store() as store:
        with refused_as(404):
            name = store.agent(name).name
        document, run, account = agent_document(store, name), paper_run(store, name), find_account(store, name)
        state = state_of(account, paused=document["paused"], now=store.now())
    opening: b.Blocks = [b.Section("", [agent_view.agent_figures(document)])]
    closing: b.Blocks = []
    if run:
        headline = b.Section("", [b.Figures(headline=run_view.headline(run))])
        opening = [b.warnings(run.warnings), headline, b.Section("", equity_charts(run))]
        figures = b.Section("Figures", [b.Figures(run_view.run_figures(run))])
        closing = [figures, run_view.funnel(run, "Why it did or did not trade"), run_view.other_counts(run)]
    trades = run_view.trades_table(run.trades, _MOST_ROWS) if run else agent_view.history_table(document, _MOST_ROWS)
    cut_note = f"These are the last {_MOST_ROWS}. /api/agents/{name} has them all."
    return page(
        site,
        "agent.html",
        agent=document,
        state=state,
        error=account and account.error,
        has_record=run is not None,
        banners=banners(run.simulated, run.complete) if run else [],
        heading=agent_view.agent_heading(document),
        opening=opening,
        versions=agent_view.versions(document),
        rules=agent_view.rules_table(document),
        shadows=list(map(shadow_section, document["shadows"])),
        trades=replace(trades, rows=trades.rows[::-1], page_rows=10, cut_note=cut_note),
        closing=[*closing, agent_view.latest_events(document)],
    )


@router.post("/agents/{name}/{switch}")
def pause_or_resume(site: ThisSite, name: str, switch: Switch) -> Response:
    return RedirectResponse(f"/agents/{set_paused(site, name, switch, Signature())['name']}", 303)


@router.get("/proposals")
def queue(site: ThisSite) -> Response:
    with site.store() as store:
        found = proposals.listed(store)
    earlier = [each for each in found if each["status"] not in proposals.WAITING]
    queued = [each for each in found if each["status"] in proposals.WAITING]
    return page(site, "queue.html", queued=queued, earlier=earlier[:_MOST_ROWS])


@router.get("/proposals/{number}")
def proposal(site: ThisSite, number: int) -> Response:
    with site.store() as store, refused_as(404):
        found = proposals.proposal(store, number)
    audit = agent_view.audit_table(found["audit"])
    return page(site, "decision.html", proposal=found, report=evidence_report(found), audit=audit)


@router.post("/proposals/{number}/{decision}")
def decide(site: ThisSite, number: int, decision: Decision, signature: Annotated[Signature, Form()]) -> Response:
    name = decide_proposal(site, number, decision, signature)["agent"]
    return RedirectResponse(
        f"/agents/{name}#how-it-improves" if decision == "approve" else f"/proposals/{number}#decision", 303
    )


@router.get("/runs")
def past_runs(site: ThisSite) -> Response:
    found = runs.run_summaries(site.workspace)
    return page(site, "runs.html", runs=found[:_MOST_ROWS], total=len(found))


@router.get("/runs/{run_id}")
def past_run(site: ThisSite, run_id: str) -> Response:
    folder = runs.run_folder(site.workspace, run_id)
    run = {"id": run_id, **runs.run_summary(folder)}
    shown_first, editable = banners(run["simulated"], run["complete"]), (folder / runs.DRAFT).exists()
    return page(site, "past_run.html", run=run, body=runs.report_body(folder), banners=shown_first, editable=editable)


@router.get("/runs/{run_id}/report.html")
def download_report(site: ThisSite, run_id: str) -> Response:
    return FileResponse(runs.run_folder(site.workspace, run_id) / "report.html", filename=f"{run_id}.html")


@router.get("/docs")
def api_docs(site: ThisSite, request: Request) -> Response:
    return page(site, "docs.html", api=request.app.openapi(), base=str(request.base_url))


@router.post("/login")
def log_in(
    site: ThisSite, request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
) -> Response:
    response = RedirectResponse(then if _OWN_PAGE.fullmatch(then) else "/", 303)
    if site.token:
        if not same_secret(token.strip(), site.token):
            return bare_page("login.html", status=401, wrong=True, then=then)
        response.set_cookie(COOKIE, session_of(site.token), httponly=True, secure=request.url.scheme == "https")
    return response


@router.get("/login")
def login_form() -> Response:
    return bare_page("login.html", status=200, wrong=False, then="/")
