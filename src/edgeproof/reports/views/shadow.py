"""A shadow's score, from its document."""

from __future__ import annotations

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import plain

_NOT_FIGURES = ("agent", "name", "type", "uses", "since", "error", "vetoed", "comparison")
_OF_A_COMPARISON = ("baseline_return_pct", "gain_pct", "interval_low_pct", "interval_high_pct", "p_value")


def shadow_section(score: Document) -> b.Section:
    figures = {key: value for key, value in score.items() if key not in _NOT_FIGURES}
    if comparison := score.get("comparison"):
        figures |= {key: comparison[key] for key in _OF_A_COMPARISON}
    if figures.get("p_value") is not None:
        figures["p_value"] = f"{figures['p_value']:.2g}"  # two decimals would show 0.054 as 0.05
    if score["error"]:
        figures["verdict"] = f"It is failing: {score['error']} {score['verdict']}"
    return b.section(plain(f"{score['agent']} / {score['name']} ({score['uses']})"), figures)
