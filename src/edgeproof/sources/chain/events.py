"""The logs that matter. All their arguments are whole 32-byte words, so slicing decodes them."""

from typing import NamedTuple

from edgeproof.errors import ServiceError

ETH = "0x" + "0" * 40

# Each topic is the Keccak hash of the signature above it. A star marks an indexed argument.
# TokenLaunched(*token, *curve, *deployer, pairToken, launchConfigId, graduationThreshold)
LAUNCHED = "0x8d4aad4953d0ca700d468f3753aa14432d1b35b43ec6409f051fb6aa43a89607"
# CurveBuy(*buyer, *recipient, quoteIn, tokensOut, fee, tax)
BUY = "0xec36bf571f136799e8dc0b0b8bea4b04d8bd3d43de838aab0d5fc21d4cbfc455"
# CurveSell(*seller, *recipient, tokensIn, quoteOut, fee, tax)
SELL = "0x8113d738abdcb6b38357e9d53a54a7157861a09031b453651f0fe7fe151f59df"
# LaunchSwept(*token, quote, tokens)
SWEPT = "0xcdb72f157fd3666758a6ce201387ffb52038c7562e4fff352828da1096c4b6b4"
# PoolRegistered(*poolId, memecoin, quoteToken, creator)
REGISTERED = "0x01bf263a1db1652580721573296e1a1fa70b3d4c87f61d02a69c4e1109d2d573"
# HookFeeCollected(*poolId, currency, fee, tax)
HOOK_FEE = "0xc532c43b3423e14ef72748f1c8291238829ca0af8ba9b67975ad1483485a4b4d"
# Initialize(*id, *currency0, *currency1, fee, tickSpacing, hooks, sqrtPriceX96, tick)
INITIALIZE = "0xdd466e674ea557f56295e2d0218a125ea4b4f0f6f3307b95f85e6110838d6438"
# Swap(*id, *sender, amount0, amount1, sqrtPriceX96, liquidity, tick, fee)
SWAP = "0x40e9cecb9f5f1f1c5b9c97dec2917b7ee92e57ba5563708daca94dd84ad7112f"
# ModifyLiquidity(*id, *sender, tickLower, tickUpper, liquidityDelta, salt)
LIQUIDITY = "0xf208f4912782fd25c7f114ca3723a2d5dd6f3bcc3ac8db5af63baa85f711d5ec"

TOPICS = [LAUNCHED, BUY, SELL, SWEPT, REGISTERED, HOOK_FEE, INITIALIZE, SWAP, LIQUIDITY]


class Log(NamedTuple):
    """Sorts in the chain's order."""

    block: int
    position: int
    emitter: str
    topics: list[str]
    data: str
    transaction: str

    def topic(self, place: int) -> str:
        if place >= len(self.topics):
            raise self._malformed()
        return self.topics[place]

    def words(self, count: int) -> list[int]:
        """The first arguments that are not indexed, as signed numbers."""
        try:
            data = bytes.fromhex(self.data[2:])
        except ValueError:
            raise self._malformed() from None
        if len(data) < 32 * count:
            raise self._malformed()
        return [int.from_bytes(data[at : at + 32], signed=True) for at in range(0, 32 * count, 32)]

    def _malformed(self) -> ServiceError:
        return ServiceError(f"Cannot read log {self.position} of block {self.block}. Check the contracts' addresses.")


def as_address(word: str | int) -> str:
    return f"0x{word:040x}" if isinstance(word, int) else "0x" + word[-40:]


def as_topic(address: str) -> str:
    return "0x" + address[2:].zfill(64)
