"""The list of a folder's results."""

from pathlib import Path

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import banners, counted, plain

_FIGURES = ("closed_trades", "total_pnl", "return_pct", "max_drawdown_pct")


def imports_report(folder: Path, document: Document) -> b.Report:
    runs = document["runs"]
    rows = [
        [
            str(Path(run["file"]).relative_to(folder)),
            run["name"] or "",
            *(b.cell(key, run[key], run["currency"]) for key in _FIGURES),
        ]
        for run in runs
    ]
    note = "Each is now a trial in the ledger. Import one by itself to see its report and its warnings."
    table = b.table("", ("File", "Strategy", "Trades", "PnL", "Return", "Drawdown"), rows, note, numbers=len(_FIGURES))
    return b.Report(
        b.Heading(f"Imported {counted(len(runs), 'result')}", [plain(str(folder))]),
        [b.warnings(document["warnings"]), table],
        banners(any(run["simulated"] for run in runs)),
    )
