"""A backtest of the days on which an agent really traded. It is no trial, since it tries nothing new."""

from dataclasses import replace

from edgeproof.agents.reconciling.comparing import LinedUp, RealSide, line_up
from edgeproof.agents.reconciling.pairs import is_timely
from edgeproof.agents.reconciling.reference import AgentBacktests, Reference, backtest_reference
from edgeproof.agents.store import SYSTEM
from edgeproof.errors import EmptyPeriodError, InputError, NotEnoughDataError
from edgeproof.market.clock import DAY, HOUR, floor_time, iso
from edgeproof.notices import Notice
from edgeproof.trials.ledger import seal_of

_LEAD = 3 * HOUR  # an order may have rested before its fill
_AGREEMENT, _FEWEST_AGREEING = 2 / 3, 5


def against_backtest(backtests: AgentBacktests, real: RealSide) -> LinedUp:
    """It runs the rules that the agent had at the last real fill, and takes no others.

    Those may see sealed days if they were the agent's on them, or if they are its first and the real trades there
    are plainly theirs. Their result on those days is known then. Anything else would be a free look at them.
    """
    store, agent, (start, end) = backtests.store, backtests.agent, real.span
    last_fill = min(end, int(real.statement.fills["time"].to_numpy().max()))
    dates = dict(map(tuple, store.db.all("SELECT number, created_at FROM versions WHERE agent = ?", agent.name)))
    version = max((number for number, date in dates.items() if date <= last_fill), default=agent.version)
    since, notes = dates[version] if dates[version] <= last_fill else None, []
    if dates.get(version + 1, end) < end:
        real, end = replace(real, end=dates[version + 1]), dates[version + 1]
    if since is not None and version > 1 and since > start:
        real, start = replace(real, start=since), since
        text = (
            f"Version {version} dates from {iso(since)}, so the comparison starts there. For earlier ones, give --end."
        )
        notes.append(Notice("earlier_versions_left_out", text))
    seal = seal_of(store.folder)
    if seal is None or end < seal:
        found = _best_start(backtests, real, version, seal)
    elif since is not None and since <= max(start, seal):
        found = _best_start(backtests, real, version, None)
    elif version == 1 and (whole := _if_plainly_theirs(backtests, real, seal)):
        found = whole
    else:
        why = (
            f"The days from {iso(seal)} on are sealed, and version {version} was not the agent's on them, "
            "nor are the real trades there plainly its own."
        )
        if start >= seal:
            raise InputError(f"{why} Compare with the paper record instead, by leaving out --data.")
        found = _best_start(backtests, replace(real, end=seal), version, seal)
        notes.append(Notice("sealed_days_left_out", f"{why} So the comparison stops there."))
    if seal is not None and found.reference.end > seal:
        store.audit(agent.name, SYSTEM, "rerun on sealed days", f"version {version}, up to {iso(found.reference.end)}")
    return replace(found, warnings=[*notes, *found.warnings])


def _if_plainly_theirs(backtests: AgentBacktests, real: RealSide, seal: int) -> LinedUp | None:
    try:
        found = _best_start(backtests, real, 1, None)
    except (InputError, NotEnoughDataError):  # what they say may be about the sealed days
        return None
    sealed = [pair for pair in found.pairs if (pair.either.exit_time or seal) >= seal]
    agreeing = sum(is_timely(pair, max(2 * found.reference.spacing, HOUR)) for pair in sealed)
    return found if agreeing >= max(_AGREEMENT * len(sealed), _FEWEST_AGREEING) else None


def _best_start(backtests: AgentBacktests, real: RealSide, version: int, stop: int | None) -> LinedUp:
    """A run that starts earlier than the bot did may hold another position, and stay out of step with it for long."""
    first, last = real.span
    cash = real.statement.cash or backtests.agent.cash

    def run_from(start: int, end: int) -> Reference:
        run = backtests.run(version, start=start, end=min(end, stop or end), cash=cash)
        return backtest_reference(backtests.agent, run)

    try:
        spacing = run_from(first - _LEAD, last + DAY).spacing
    except EmptyPeriodError:
        period = f"from {iso(first)} to {iso(last)}"
        raise NotEnoughDataError(f"{real.name} runs {period}, and the data has none of that time.") from None
    end = floor_time(last, spacing) + 2 * spacing
    starts = [floor_time(first, spacing), floor_time(first - _LEAD, spacing)]
    tries = [line_up(run_from(start, end), real) for start in starts[: 1 if real.start else 2]]
    return max(tries, key=lambda each: len(each.paired) - len(each.pairs))
