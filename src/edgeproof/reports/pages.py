"""A run as a Markdown page and as an HTML page."""

from __future__ import annotations

from edgeproof.reports.run_charts import equity_charts, own_charts, price_charts
from edgeproof.reports.templating import render
from edgeproof.reports.view import run_view
from edgeproof.results.run import Run

MOST_MARKDOWN_ROWS = 100
MOST_HTML_ROWS = 1000


def markdown_report(run: Run) -> str:
    return render("run.md", view=run_view(run, most_rows=MOST_MARKDOWN_ROWS))


def html_report(run: Run) -> str:
    """One file that asks the network for nothing."""
    view = run_view(run, most_rows=MOST_HTML_ROWS)
    charts = [*equity_charts(run), *own_charts(run)]
    return render("run.html", view=view, equity_charts=charts, price_charts=price_charts(run))
