import edgeproof as ep


@ep.array_strategy(take_profit_pct=2, stop_loss_pct=1)
def peeking(candles):
    return candles.close < candles.close.mean()
