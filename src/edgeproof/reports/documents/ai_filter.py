"""The replay of an AI filter as plain data."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from edgeproof.ai_filters.train import FilterResult
from edgeproof.ai_filters.variant import Variant
from edgeproof.market.clock import iso
from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes

FORMAT_VERSION = 1


def filter_document(result: FilterResult) -> dict[str, Any]:
    """The first variant's figures are also at the top level."""
    variants = [_variant(variant) for variant in result.variants]
    document = {
        "format_version": FORMAT_VERSION,
        "edgeproof_version": version("edgeproof"),
        **attributes(result, "dataset", "strategy", "simulated", "dataset_rows"),
        "rows": len(result.trades),
        "start": result.trades["time"][0],
        "end": result.trades["time"][-1],
        **variants[0],
        "variants": variants,
        "warnings": result.warnings,
    }
    return {key: json_safe(value) for key, value in with_codes(document).items()}


def _variant(variant: Variant) -> dict[str, Any]:
    split = {side: asdict(score) for side, score in variant.cutoff_split.items()}
    return {
        **attributes(variant, "name", "model", "blind", "verdict", "beats_chance"),
        "reliable": not variant.score.unreliable,
        **asdict(variant.score),
        **attributes(variant, "profit_after_bill", "expectancy_per_signal_after_bill", "flip_rate_pct"),
        "by_quality": list(map(asdict, variant.by_quality)),
        "thresholds": list(map(asdict, variant.thresholds)),
        "model_cutoff": None if variant.cutoff is None else {"date": iso(variant.cutoff), **split},
        "bill": variant.bill,
    }
