"""The app in headless Chromium."""

import pytest

from edgeproof.agents.review import proposals
from edgeproof.web.app import create_app
from tests.web.helpers import MARKUP, TOKEN, served

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def page(browser, replayed, workspace, clock):
    """Signed in. A script error, a breach of the content policy or a request to another site fails the test."""
    problems = []
    with served(create_app(workspace, token=TOKEN, clock=clock)) as site, browser.new_context(base_url=site) as context:
        context.set_default_timeout(120_000)  # other tests share the cores
        page = context.new_page()
        page.goto("/")
        page.get_by_label("Access token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("heading", name="Agents").wait_for()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(site) or problems.append(request.url))
        yield page
    assert problems == []


def test_an_approved_proposal_appears_under_how_it_improves(page, store):
    page.get_by_role("link", name="Proposals").click()
    page.get_by_role("link", name="Review and decide").click()
    page.locator(".plot svg").first.wait_for()
    page.get_by_label("Reason").fill("It holds in every window")
    page.get_by_label("Reason").press("Enter")
    page.get_by_role("button", name="Approve").click()
    latest = page.locator("section", has=page.get_by_role("heading", name="How it improves")).locator("li").first
    for part in ("Version 2", "It holds in every window", "filters.quality.min"):
        expect(latest).to_contain_text(part, timeout=30_000)
    assert store.agent("bot").version == 2


def test_a_double_click_asks_for_one_trial_and_keeps_the_reason(page, store):
    page.goto("/proposals/1")
    page.get_by_label("Reason").fill("Too good to be true")
    page.get_by_role("button", name="Try it forward").dblclick()
    expect(page.locator("main")).to_contain_text("No worker is running", timeout=30_000)
    asked = [event["detail"] for event in proposals.proposal(store, 1)["audit"] if event["action"] == "trial requested"]
    assert asked == ["Too good to be true"]


def test_signing_out_locks_the_pages_and_signing_in_returns_to_the_one_asked_for(page):
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("heading", name="Sign in").wait_for()
    other = page.context.new_page()  # on the first, the browser's note of a 401 would count as a problem
    other.goto("/backtest?agent=bot")
    other.get_by_label("Access token").fill(TOKEN)
    other.get_by_role("button", name="Sign in").click()
    other.get_by_role("button", name="Sign out").wait_for()
    assert other.url.endswith("/backtest?agent=bot")


def test_edited_rules_are_backtested_and_every_page_keeps_text_as_text_and_fits_a_phone(in_process, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/backtest?agent=bot")
    rules = page.get_by_label("Rules, in TOML")
    rules.fill(rules.input_value().replace("position_pct = 100", "position_pct = 37"))
    page.get_by_label("Title").fill(MARKUP)
    page.get_by_role("button", name="Run backtest").click()
    expect(page.locator("#recipe")).to_contain_text("position_pct37", timeout=120_000)

    with_markup = (page.url, "/runs", "/agents/bot", "/proposals/1")
    for path in (*with_markup, "/", "/proposals", "/backtest", "/docs"):
        page.goto(path)
        assert (MARKUP in page.inner_text("main")) == (path in with_markup), path
        assert page.locator("img").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
