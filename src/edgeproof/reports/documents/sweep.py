"""A sweep as plain data."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from edgeproof.reports.documents.comparison import answer_keys
from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes
from edgeproof.reports.documents.run import CURVE_POINTS
from edgeproof.reports.thinning import extreme_rows
from edgeproof.validation.sweeps.results import Sweep

FORMAT_VERSION = 1


def sweep_answer(sweep: Sweep) -> dict[str, Any]:
    return answer_keys(sweep.comparison) | attributes(sweep, "next_step", "answer")


def sweep_document(sweep: Sweep) -> dict[str, Any]:
    equity = sweep.equity[extreme_rows(sweep.equity["equity"].to_numpy(), CURVE_POINTS)]
    document = {
        "format_version": FORMAT_VERSION,
        "edgeproof_version": version("edgeproof"),
        "strategy": sweep.winner.name,
        "kind": sweep.winner.kind,
        "market": sweep.market,
        "simulated": sweep.simulated,
        "start": sweep.equity["time"][0],
        "end": sweep.equity["time"][-1],
        **sweep_answer(sweep),
        **attributes(sweep, "verdict", "explanation"),
        "winner": sweep.params,
        **attributes(sweep, "grid", "combinations", "resumed", "trials", "returns"),
        "ranking": sweep.ranking and asdict(sweep.ranking),
        "walk_forward": sweep.walk_forward and asdict(sweep.walk_forward),
        "equity_curve": list(zip(equity["time"], equity["equity"], strict=True)),
        "failures": list(map(asdict, sweep.failures)),
        "warnings": sweep.warnings,
    }
    return {key: json_safe(value) for key, value in with_codes(document).items()}
