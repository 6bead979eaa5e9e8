"""100 symbols against 10, with risk rules. The time should grow no faster than the candles."""

from functools import partial

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report
from examples.cross import cross

DAYS, INTERVAL = 180, "15m"
FEW, MANY = 10, 100


def main() -> None:
    markets = {f"COIN{seed}": ep.simulate_candles(DAYS, seed=seed, interval=INTERVAL) for seed in range(MANY)}

    def backtest(count: int, check: bool = False) -> ep.Run:
        """The cap on positions grows with the symbols, so that both runs reject a like share of signals."""
        rules = (ep.max_open_positions(count // 5), ep.max_daily_loss(3), ep.min_reward_risk(1.5))
        strategy = ep.array_strategy(cross.function, take_profit_pct=2, stop_loss_pct=1, risk=rules)
        return ep.backtest(strategy, dict(list(markets.items())[:count]), check_look_ahead=check)

    print(f"  {len(backtest(MANY).trades):,} trades against {len(backtest(FEW).trades):,}")
    # The look-ahead check has one budget however many symbols there are, so the ratio is stricter without it.
    for check in (False, True):
        many, few = cpu_seconds(partial(backtest, MANY, check), partial(backtest, FEW, check), rounds=3)
        case = f"The time of {MANY} symbols against {FEW}, {'with' if check else 'without'} the look-ahead check"
        report(case, f"{many:.2f} s against {few:.2f} s", many / few, most=12)
