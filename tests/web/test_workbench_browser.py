"""From a file to a verdict, in headless Chromium."""

import pytest

from edgeproof.web.app import create_app
from tests.web.helpers import MARKUP, configure, served
from tests.web.workbench import CANDLES, ENDLESS, SEAL, STRATEGY, csv, put_strategy, trades

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def page(browser, home):
    """A phone. A script error or a breach of the content policy fails the test."""
    home.folder.mkdir(exist_ok=True)
    configure(home, "web_max_upload_bytes = 1_000_000")
    problems, phone = [], {"width": 360, "height": 740}
    with served(create_app(home)) as site, browser.new_context(base_url=site, viewport=phone) as context:
        context.set_default_timeout(120_000)  # other tests share the cores
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        yield page
    assert problems == []


def choose(form, files):
    chosen = [{"name": name, "mimeType": "text/csv", "buffer": content} for name, content in files.items()]
    form.get_by_label("Files", exact=True).set_input_files(chosen)


def press(page, name):
    """A button that leads to another page, which must fit the phone."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url


def next_step(page):
    page.goto("/")
    page.locator("[aria-current=step]").click()


def test_a_newcomer_is_led_from_a_file_to_a_confirmed_verdict(in_process, page, home):
    put_strategy(home, "dip.py", STRATEGY)
    next_step(page)
    form = page.get_by_role("form", name="Market data")
    choose(form, {"1h.csv": csv(CANDLES)})
    form.get_by_role("button", name="Upload data").click()
    form.locator(".asked").get_by_label("Symbol").fill("BTCUSDT")
    press(page, "Upload data")
    expect(page.get_by_text("BTCUSDT 1h: 2,880 new candles")).to_be_visible()

    next_step(page)
    expect(page.get_by_label("Seal all data from")).to_have_value(SEAL)
    press(page, "Seal")
    next_step(page)
    page.get_by_role("link", name="dip.py").click()
    press(page, "Run backtest")
    page.get_by_role("link", name="Edit and run again").click()
    page.get_by_label("in TOML").fill(edited := "# looser\n\nfall_pct = 0.3")
    page.get_by_label("Title").fill(MARKUP)
    press(page, "Run backtest")
    page.go_back()
    expect(page.get_by_label("in TOML")).to_have_value(edited)
    expect(page.locator(".editor pre")).to_have_text("1\n2\n3")

    next_step(page)
    press(page, "Compare")
    expect(page.get_by_role("heading", level=1)).to_have_text("Compared with dip")
    next_step(page)
    press(page, "Confirm on unseen dates")
    expect(page.locator("main")).to_contain_text("look 1")

    page.goto("/runs")
    page.get_by_label("Search the runs").fill("fall_pct=0.3")
    press(page, "Search")
    expect(page.locator(".rows a bdi").first).to_have_text(MARKUP)
    expect(page.locator(".rows a")).to_have_count(1)


def test_two_uploaded_results_are_offered_for_comparing_and_a_large_file_is_not_sent(in_process, page):
    page.goto("/data")
    form = page.get_by_role("form", name="Results")
    choose(form, {"large.csv": b"0" * 2_000_000})
    form.get_by_role("button", name="Upload results").click()
    expect(form.get_by_role("alert")).to_contain_text("That is 2 MB, and an upload may have up to 1 MB.")
    choose(form, {"old.csv": trades(24), "new.csv": trades(12)})
    form.get_by_role("button", name="Upload results").click()
    form.locator(".asked").get_by_label("Starting cash").fill("1000")
    press(page, "Upload results")
    press(page, "Compare")
    expect(page.get_by_role("heading", level=1)).to_have_text("Compared with old.csv")


def test_a_long_job_shows_its_progress_and_is_cancelled_from_its_form_or_from_the_runs(page, home):
    home.candles.mkdir(parents=True)
    CANDLES.write_csv(home.candles / "BTC.csv")
    put_strategy(home, "endless.py", ENDLESS)
    page.goto("/backtest?strategy=endless.py")
    page.get_by_role("button", name="Run backtest").click()
    page.locator("progress[value]").wait_for()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text("It was cancelled.").wait_for()

    page.get_by_role("button", name="Run backtest").click()
    page.locator("progress[value]").wait_for()
    page.goto("/runs")
    press(page, "Cancel")
    assert [job["status"] for job in page.request.get("/api/jobs").json()["jobs"]] == ["cancelled"] * 2
