"""One name for each chain, whatever a source or a user calls it."""

_OTHER_NAMES = {
    "op mainnet": "optimism",  # DefiLlama's
    "op": "optimism",
    "binance": "bsc",  # DefiLlama's, in older files
    "bnb chain": "bsc",
    "bnb smart chain": "bsc",
    "arbitrum one": "arbitrum",
    "avax": "avalanche",
    "polygon pos": "polygon",
    "xdai": "gnosis",
}


def chain_name(name: str) -> str:
    name = " ".join(name.lower().split())
    return _OTHER_NAMES.get(name.replace("-", " ").replace("_", " "), name)
