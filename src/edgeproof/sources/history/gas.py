"""What a deposit or a withdrawal costs on each chain, from the gas price that its node quotes."""

import polars as pl

from edgeproof.market.clock import DAY, time_column, times_of
from edgeproof.notices import Notice
from edgeproof.sources.chain import rpc
from edgeproof.sources.feeds import reading_reply
from edgeproof.sources.history import folder
from edgeproof.sources.history.job import Job

_OLDEST_PRICE = 3 * DAY
_WEI = 10**18


def refresh_gas(job: Job) -> None:
    settings, path, samples_path = job.settings, job.root / "gas.parquet", job.root / "gas_samples.parquet"
    published = folder.read(path)

    def sample(chain: str) -> None:
        coin = settings.gas_coins[chain]
        candles = folder.read(job.root / "spot" / f"{coin}.parquet")
        if candles is None or job.now - times_of(candles["time"])[-1] > _OLDEST_PRICE:
            text = f"{chain}: its gas was not measured, for want of a recent spot price of {coin}."
            job.warnings.append(Notice("gas_not_measured", text))
            return
        with settings.service(f"The {chain} node", settings.gas_nodes[chain]) as node, reading_reply(node.name):
            call = {"jsonrpc": "2.0", "id": 1, "method": "eth_gasPrice", "params": []}
            wei = int(node.post("", call, rpc.status_of)["result"], 16)
        cost = wei * settings.pool_gas_units / _WEI * candles["close"][-1]
        row = pl.DataFrame({"chain": [chain], "time": time_column("time", [job.now]), "gas_usd": [cost]})
        job.added += folder.add(samples_path, row, ["chain", "time"])

    job.each(settings.gas_nodes, sample, one_service=False)
    if (samples := folder.read(samples_path)) is not None:
        # Engines take one figure for a whole run, so no single quiet or busy moment should set it.
        medians = samples.group_by("chain").agg(pl.col("gas_usd").median()).sort("chain")
        if published is None or not medians.equals(published):
            folder.write(medians, path)
