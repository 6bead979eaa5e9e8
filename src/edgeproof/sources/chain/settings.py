"""Where the node is, which contracts to believe, and how much to ask."""

from typing import Annotated

from pydantic import Field, StringConstraints

from edgeproof.errors import StrictModel

Address = Annotated[str, StringConstraints(pattern=r"^0x[0-9a-fA-F]{40}$", to_lower=True)]
PoolId = Annotated[str, StringConstraints(pattern=r"^0x[0-9a-fA-F]{64}$", to_lower=True)]


class ChainSettings(StrictModel, validate_default=True):
    """The defaults are for Robinhood Chain and its public node."""

    rpc_url: str = Field("https://rpc.mainnet.chain.robinhood.com", repr=False)  # It may hold a key.
    rpc_calls_per_second: float = Field(10, gt=0)
    rpc_max_lag_seconds: float = Field(60, ge=1)

    chain_id: int = Field(4663, gt=0)
    chain_name: str = Field("robinhood", pattern=r"^[a-z0-9_-]+$")
    chain_lookback_blocks: int = Field(9_000_000, ge=1)
    # The recorder follows a token for six hours after it last qualified, which is up to seven after its last trade.
    chain_memory_hours: int = Field(8, ge=1, le=168)

    pons_factory: Address = "0x7eD598BcEf8bd9Edd8C97A195C6d13f40801EC7e"
    pons_hook: Address = "0xE5e702641Ea86F4ae6cC3cDaeD2B886f976Be044"
    v4_pool_manager: Address = "0x8366a39CC670B4001A1121B8F6A443A643e40951"
    weth_address: Address = "0x0Bd7D308f8E1639FAb988df18A8011f41EAcAD73"
    usdg_address: Address = "0x5fc5360D0400a0Fd4f2af552ADD042D716F1d168"
    eth_usd_pools: tuple[PoolId, ...] = ()

    wallet_lookups: int = Field(1000, ge=0)
    backfill_wallets: bool = False
