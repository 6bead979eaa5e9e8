import edgeproof as ep


@ep.engine(needs=["perp"], every="1d")
def reckless(markets, portfolio):
    """The coins move together, so a large move either way liquidates one leg."""
    if portfolio.holdings or not markets.coins(1, perp=True):
        return None
    return [ep.perp("BTC", "long", 40, leverage=10), ep.perp("ETH", "short", 40, leverage=10)]
