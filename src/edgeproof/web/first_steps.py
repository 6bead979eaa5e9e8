"""How far a newcomer has come on the way from a file to a verdict."""

from edgeproof.trials.ledger import seal_of
from edgeproof.web.data.catalogue import catalogue
from edgeproof.web.runs.summaries import run_summaries
from edgeproof.web.site import Site


def steps_taken(site: Site) -> dict[str, bool]:
    saved = [each["type"] for each in run_summaries(site.workspace)]
    return {
        "upload": bool(saved or catalogue(site.workspace).sets),
        "seal": seal_of(site.workspace.folder) is not None,
        "backtest": saved.count("run") > 1,
        "compare": "comparison" in saved,
        "confirm": "confirmation" in saved,
    }
