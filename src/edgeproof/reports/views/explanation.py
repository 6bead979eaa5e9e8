"""Why a token was bought or not."""

from edgeproof.reports import blocks as b
from edgeproof.reports.wording import banners, plain, shown
from edgeproof.strategies.tokens.explain import Explanation

_MARKS = {True: b.Cell("pass", "gain"), False: b.Cell("fail", "loss"), None: b.Cell("")}


def explanation_report(answer: Explanation) -> b.Report:
    ticker = f" ({answer.ticker})" if answer.ticker else ""
    heading = b.Heading("", [plain(f"{answer.token}{ticker} at {shown('time', answer.time)} UTC")])
    return b.Report(
        heading, [b.verdict(answer.reason), _checks(answer) if answer.row else None], banners(answer.simulated)
    )


def _checks(answer: Explanation) -> b.ReportTable:
    rank = f"{answer.rank:,} of {answer.passing:,}" if answer.rank else "not ranked"
    cost, most = answer.round_trip_cost_pct, answer.max_round_trip_cost_pct
    exempt = answer.token == answer.held_before
    rows = [
        *((check.field, _exact(check.value), check.condition, _MARKS[check.passed]) for check in answer.filters),
        (f"Rank by {answer.rank_by}", f"{rank} ({_exact(answer.rank_value)})", "", _MARKS[None]),
        (
            f"Round trip of {shown('usd', answer.size_usd)}",
            "cannot be traded" if cost is None else shown("pct", cost),
            "none while held" if exempt else f"at most {most:g}%",
            _MARKS[None if exempt else cost is not None and round(cost, 9) <= most],
        ),
    ]
    return b.table("", ("Check", "Value", "Bound", ""), rows)


def _exact(value: object) -> str:
    """Unrounded, so that a value just past its bound does not look equal to it."""
    if isinstance(value, bool):
        return str(value).lower()
    return "unknown" if value is None else f"{value:,.12g}" if isinstance(value, float) else str(value)
