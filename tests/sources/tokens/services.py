"""GeckoTerminal, DexScreener and GoPlus on one server, with their paging, limits and errors."""

from collections import defaultdict

from edgeproof.market.clock import MINUTE, iso

LIMITS = {"gecko": 10, "dex": 300, "goplus": 30}


def hexed(number):
    return f"0x{number + 0xA000:040x}"


def token(number):
    return f"robinhood:{hexed(number)}"


class Services:
    def __init__(self, clock):
        self.clock = clock
        self.pools, self.pairs, self.security = {}, [], {}
        self.listed = True  # whether the pools are among the new ones
        self.broken = {}  # by service, the reply to give instead
        self.calls, self.throttled = defaultdict(list), 0

    def settings(self, url):
        return {"gecko_url": f"{url}/gecko", "dexscreener_url": f"{url}/dex", "goplus_url": f"{url}/goplus"}

    def launch(self, number, trades=5, price="1.0", pool=None, dex="uniswap", **attributes):
        pool = hexed(pool or number + 10**6)
        self.pools[pool] = {
            "attributes": {
                "address": pool,
                "pool_created_at": iso(self.clock() - MINUTE),
                "base_token_price_usd": price,
                "reserve_in_usd": "8000",
                "transactions": {"h1": {"buys": trades, "sells": 0, "buyers": 2, "sellers": 0}},
                **attributes,
            },
            "relationships": {
                "base_token": {"data": {"id": f"robinhood_{hexed(number)}"}},
                "dex": {"data": {"id": dex}},
            },
        }

    def pair(self, number, price="2.0", quote=5.0, pool=None, trades=5):
        self.pairs.append(
            {
                "chainId": "robinhood",
                "pairAddress": hexed(pool or number + 10**6).replace("a", "A"),
                "baseToken": {"address": hexed(number).replace("a", "A")},
                "priceUsd": price,
                "priceNative": str(float(price) / 3000),
                "liquidity": {"usd": 1e6, "quote": quote},
                "txns": {"h1": {"buys": trades, "sells": 0}},
            }
        )

    def answer(self, request):
        _, service, *path = request.path.split("/")
        self.calls[service].append(self.clock())
        if sum(time > self.clock() - MINUTE for time in self.calls[service]) > LIMITS[service]:
            self.throttled += 1
            return (200, {"code": 4029}) if service == "goplus" else (429, b"")
        return self.broken.get(service) or getattr(self, f"_{service}")(path, request)

    def _gecko(self, path, request):
        assert request.headers["accept"] == "application/json;version=20230203"
        match path[2:]:
            case ["new_pools"] if (page := int(request.query["page"])) <= 10:
                newest = list(self.pools.values())[::-1] if self.listed else []
                return 200, {"data": newest[20 * page - 20 : 20 * page]}
            case ["trending_pools"]:
                return 200, {"data": []}
            case ["pools", "multi", names] if names.count(",") < 30:
                found = [self.pools[name] for name in names.split(",") if name in self.pools]
                return (200, {"data": found}) if found else (404, {})
        return 400, {}

    def _dex(self, path, request):
        if len(names := path[3].lower().split(",")) > 30:
            return 400, {}
        return 200, [pair for pair in self.pairs if pair["baseToken"]["address"].lower() in names]

    def _goplus(self, path, request):
        name = request.query["contract_addresses"]
        if path[1] != "4663" or "," in name:
            return 200, {"code": 2018}
        return 200, {"code": 1, "result": {name: self.security[name]} if name in self.security else {}}
