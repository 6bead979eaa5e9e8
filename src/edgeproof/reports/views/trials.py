"""The reports of the ledger of trials and of its seal, from their documents."""

from textwrap import shorten

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import counted, value_text, when

_DATA = {True: "simulated", False: "real", None: "unknown"}


def trials_report(document: Document) -> b.Report:
    count, listed, seal = document["count"], document["trials"], document["sealed_from"]
    heading = b.Heading(counted(count, "trial"), [f"sealed from {when(seal)} UTC"] if seal else [])
    if not count:
        none = b.Note("Nothing has been tried in this workspace yet. Every backtest will be listed here.")
        return b.Report(heading, [b.warnings(document["warnings"]), none])
    totals = [
        [row["family"], _DATA[row["simulated"]], row["origin"], row["start"][:10], row["end"][:10], f"{row['count']:,}"]
        for row in document["totals"]
    ]
    rule = "A verdict counts the trials of its own kind and data whose dates overlap its own."
    more = (
        "--limit N lists more, and --json gives all their details."
        if sum(row["count"] for row in listed) < count
        else ""
    )
    newest = [
        [str(row["number"]), row["origin"], _tried(row), b.cell("return_pct", row["return_pct"])] for row in listed
    ]
    blocks = [
        b.warnings(document["warnings"]),
        b.table("In all", ["Kind", "Data", "Origin", "From", "To", "Trials"], totals, rule, numbers=1),
        b.table("Newest first", ["Number", "Origin", "What was tried", "Return"], newest, more, numbers=1)
        if listed
        else None,
    ]
    return b.Report(heading, blocks)


def holdout_report(document: Document) -> b.Report:
    blocks: list[b.Block | None] = [b.warnings(document["warnings"])]
    if seal := document["sealed_from"]:
        title = f"Sealed from {when(seal)} UTC"
        blocks.append(
            b.Note(
                "Backtests, sweeps, gates and reviews in this workspace stop there. To judge a fix on the sealed "
                f"dates, run `edgeproof confirm CURRENT FIX --data PATH`. Looks taken so far: {document['looks']:,}."
            )
        )
        if seen := document["trials_on_sealed_dates"]:
            text = f"{counted(seen, 'trial')} ran on these dates. `confirm` will count those of the fix's own sort."
            blocks.append(b.Note(text, "doubt"))
    else:
        title = "Nothing is sealed"
        blocks.append(b.Note("Backtests may use all the data. To keep some unseen: edgeproof holdout seal --from DATE"))
    changes = [
        [when(row["time"]), row["action"] + (f" from {when(row['sealed_from'])}" if row["sealed_from"] else "")]
        for row in document["history"]
    ]
    return b.Report(b.Heading(title), [*blocks, b.table("History", ["When", "What"], changes) if changes else None])


def _tried(trial: Document) -> str:
    if trial["count"] > 1:
        return f"{trial['strategy']}: {counted(trial['count'], 'trial')}"
    values = ", ".join(f"{name}={value_text(value)}" for name, value in trial["params"].items() if value is not None)
    return shorten(f"{trial['strategy']}{': ' if values else ''}{values}", 90, placeholder=" ...")
