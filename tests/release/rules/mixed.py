import edgeproof as ep


@ep.engine(needs=["spot", "perp", "lending", "lp"], every="1d")
def mixed(markets, portfolio, leverage: float = 3):
    """Holds one of everything, with weights that follow its own state."""
    days = markets.state["days"] = markets.state.get("days", 0) + 1
    lending, pairs = markets.pools("lending"), markets.pools("lp")
    if not (lending and pairs):
        return None
    wanted = [
        ep.spot("SOL", 10 + days),
        ep.perp("BTC", "long", 15, leverage=leverage, stop_loss_pct=4),
        ep.pool(lending[days // 4 % len(lending)].pool, 20, max_apy_pct=10),
        ep.pool(pairs[0].pool, 20, apy_haircut_pct=30),
    ]
    if days != 9:
        wanted.append(ep.perp("ETH", "short", 10, leverage=2, stop_loss_pct=15))
    return wanted
