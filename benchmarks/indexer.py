"""The chain indexer through a day of a busy chain, which another process serves on loopback."""

import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from benchmarks.measure import report
from edgeproof.sources.chain.indexer import ChainIndexer
from edgeproof.sources.chain.settings import ChainSettings
from tests.service_server import FakeTime, serve
from tests.sources.chain.contracts import ETHER, Coin, dollar_pool, dollar_swap, wallet
from tests.sources.chain.stand_in import StandIn, as_entry, at, block_at

LOGS, LIVE, LAUNCHES = 10_000, 2_000, 76  # in 5 minutes; that is 22,000 launches a day
BLOCKS = block_at(5) - block_at(0)
LOGS_ON_THE_FIRST_DAY = 2_000  # Launches are what could make memory grow, and all the logs would take minutes more.


class BusyChain(StandIn):
    """Makes each step's logs when they are first asked for. All are ours to decode, which is the worst case."""

    def __init__(self):
        super().__init__()
        self.run_to(2 * 24 * 60)
        self._random, self._live, self._made = random.Random(0), deque(maxlen=LIVE), block_at(0)

    def candidates(self, first, last, query):
        if first >= self._made:
            transactions = self._transactions()
            self.logs = [
                as_entry(event, self._made + place * BLOCKS // len(transactions), 8 * place + index, name)
                for place, events in enumerate(transactions)
                for name in [f"0x{self._made:032x}{place:032x}"]
                for index, event in enumerate(events)
            ]
            self._made += BLOCKS
        return super().candidates(first, last, query)

    def sender(self, name):
        return wallet(hash(name) % 50_000)

    def _transactions(self):
        transactions = [[dollar_pool(), dollar_swap(3000)]]
        for number in range(LAUNCHES if self._live else LIVE):
            self._live.append(coin := Coin(self._made + number))
            transactions.append(coin.launch() + (coin.buy(ETHER) if number % 10 else coin.finish() + coin.open_pool()))
        logs = sum(map(len, transactions))
        while logs < (LOGS if self._made >= block_at(24 * 60) else LOGS_ON_THE_FIRST_DAY):
            coin = self._random.choice(self._live)
            transactions.append(coin.buy(ETHER // 100) if self._random.random() < 0.6 else coin.sell(10**24))
            logs += len(transactions[-1])
        return transactions


def _serve(pipe):
    with serve(BusyChain().answer) as server:
        pipe.send(server.url)
        pipe.recv()


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _day(url, folder):
    waiting = FakeTime()

    def snapshot(minute, **settings):
        indexer = ChainIndexer(ChainSettings(rpc_url=url, **settings), folder, sleep=waiting.sleep, clock=waiting.clock)
        began, waited = time.process_time(), waiting.now
        rows = indexer.snapshot(at(minute), ())
        return rows, time.process_time() - began, waiting.now - waited

    peaks = {}
    for hour in range(1, 25):
        snapshot(60 * hour, wallet_lookups=100)
        peaks[hour] = _peak_megabytes()
    snapshot(25 * 60)
    rows, seconds, waited = snapshot(25 * 60 + 5)
    _, bare_seconds, bare_waited = snapshot(25 * 60 + 10, wallet_lookups=0)

    live = (rows["trades_1h"] > 0).sum()
    measured = f"{seconds:.2f} s for {LOGS:,} logs and {len(rows):,} tokens, of which {live:,} traded within the hour"
    report("Work, as a share of 5 minutes", measured, seconds / 3, most=5, unit="%")
    measured = f"{bare_waited:.0f} s of waiting with no wallet lookups; the default lookups make it {waited:.0f} s"
    report("With the waits for the rate limit", measured, (bare_seconds + bare_waited) / 3, most=5, unit="%")
    measured = f"{peaks[24]:.0f} MB against {peaks[12]:.0f} MB, and {_peak_megabytes():.0f} MB at the full load"
    report("Peak memory after 24 hours, against 12", measured, peaks[24] / peaks[12], most=1.1)


def main():
    ours, theirs = multiprocessing.Pipe()
    node = multiprocessing.Process(target=_serve, args=(theirs,), daemon=True)
    node.start()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that the peaks of other benchmarks do not hide this one's.
        day = multiprocessing.Process(target=_day, args=(ours.recv(), Path(folder)))
        day.start()
        day.join()
    ours.send("done")
    node.join()
    if day.exitcode:
        sys.exit(day.exitcode)
