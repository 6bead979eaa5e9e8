"""Hourly candles of the chosen spot coins."""

from edgeproof.market.clock import HOUR
from edgeproof.notices import Notice
from edgeproof.sources.candles import open_feed
from edgeproof.sources.feeds import UnknownMarketError
from edgeproof.sources.history.folder import held_coins
from edgeproof.sources.history.job import Job


def spot_coins(job: Job) -> list[str]:
    return list(dict.fromkeys([*job.settings.spot_coins, *held_coins(job.root / "spot")]))


def refresh_spot(job: Job) -> None:
    settings = job.settings

    def update(coin: str) -> None:
        try:
            with open_feed(settings.spot_source, f"{coin}/{settings.spot_quote}", HOUR, settings, job.now) as feed:
                job.candles(job.root / "spot" / f"{coin}.parquet", feed, job.start, fill_gaps=job.thorough)
        except UnknownMarketError:
            text = f"{coin}: {settings.spot_source} does not list {coin}/{settings.spot_quote}."
            job.warnings.append(Notice("market_not_listed", text))

    job.each(spot_coins(job), update)
