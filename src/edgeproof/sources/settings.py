"""What is downloaded, and from where."""

import re
import time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from edgeproof.errors import StrictModel
from edgeproof.market.history.chains import chain_name
from edgeproof.sources.http import HttpClient

SPOT_COINS = ("BTC", "ETH", "SOL", "BNB", "XRP", "ADA", "DOGE", "AVAX", "LINK", "DOT", "LTC", "TRX", "UNI", "POL")
GAS_NODES = {
    "ethereum": "https://ethereum-rpc.publicnode.com",
    "arbitrum": "https://arb1.arbitrum.io/rpc",
    "avalanche": "https://api.avax.network/ext/bc/C/rpc",
    "base": "https://mainnet.base.org",
    "bsc": "https://bsc-dataseed.bnbchain.org",
    "optimism": "https://mainnet.optimism.io",
    "polygon": "https://polygon-bor-rpc.publicnode.com",
}
GAS_COINS = {
    **dict.fromkeys(("ethereum", "arbitrum", "base", "optimism"), "ETH"),
    "avalanche": "AVAX",
    "bsc": "BNB",
    "polygon": "POL",
}


class DownloadSettings(StrictModel, hide_input_in_errors=True):
    candle_source: str = "binance"
    candle_days: float = Field(default=365, gt=0, le=36_500)

    history_days: float = Field(default=730, ge=1, le=36_500)
    spot_source: str = "binance"
    spot_coins: tuple[str, ...] = SPOT_COINS
    spot_quote: Literal["USDT", "USDC", "USD"] = "USDT"
    perp_count: int = Field(default=30, ge=0, le=1000)
    pool_min_tvl_usd: float = Field(default=0, ge=0)
    gas_nodes: dict[Annotated[str, AfterValidator(chain_name)], str] = GAS_NODES
    gas_coins: dict[str, str] = GAS_COINS
    pool_gas_units: int = Field(default=250_000, ge=21_000, le=100_000_000)

    exchange_urls: dict[str, str] = Field(default={})
    binance_archive_url: str = "https://data.binance.vision"
    hyperliquid_url: str = "https://api.hyperliquid.xyz"
    defillama_url: str = "https://yields.llama.fi"
    binance_archive_calls_per_minute: float = Field(default=600, gt=0)
    hyperliquid_calls_per_minute: float = Field(default=50, gt=0)
    defillama_calls_per_minute: float = Field(default=120, gt=0)
    download_attempts: int = Field(default=5, ge=1, le=20)
    download_timeout_seconds: float = Field(default=30, gt=0, le=3600)
    download_max_megabytes: float = Field(default=500, gt=0)

    @field_validator("spot_coins")
    @classmethod
    def _are_plain_names(cls, coins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[A-Za-z0-9]+", coin) for coin in coins):
            raise ValueError('name each coin alone, as in ["BTC", "ETH"]')
        return tuple(dict.fromkeys(coin.upper() for coin in coins))

    @field_validator("gas_coins")
    @classmethod
    def _extends_the_known(cls, coins: dict[str, str]) -> dict[str, str]:
        return GAS_COINS | {chain_name(chain): coin.upper() for chain, coin in coins.items()}

    @model_validator(mode="after")
    def _every_node_has_a_coin(self) -> Self:
        if unpaid := self.gas_nodes.keys() - self.gas_coins.keys():
            chain = min(unpaid)
            raise ValueError(f'say in gas_coins which coin pays for gas on {chain!r}, as in {chain} = "ETH"')
        return self

    def service(self, name: str, url: str, calls_per_minute: float | None = None) -> HttpClient:
        return HttpClient(
            name,
            url,
            calls_per_minute=calls_per_minute,
            sleep=time.sleep,
            attempts=self.download_attempts,
            timeout_seconds=self.download_timeout_seconds,
            max_megabytes=self.download_max_megabytes,
        )
