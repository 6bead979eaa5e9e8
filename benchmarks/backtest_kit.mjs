// The peer's side of timeframes.py: node backtest_kit.mjs JOB.json RESULT.json, in a folder that has backtest-kit.
import { readFileSync, writeFileSync } from "node:fs";
import * as kit from "backtest-kit";

const { series, windows, every, first, last, rounds } = JSON.parse(readFileSync(process.argv[2], "utf8"));

// No logging, no candle cache or other storage, and no lock around fetching. Its reports are off unless enabled.
const quiet = () => {};
kit.setLogger({ log: quiet, debug: quiet, info: quiet, warn: quiet });
kit.setConfig({ CC_ENABLE_CANDLE_FETCH_MUTEX: false, CC_ENABLE_BACKTEST_PARALLEL_SPIN: false });
for (const [name, adapter] of Object.entries(kit)) {
  if (/^Persist\w+Adapter$/.test(name)) adapter.useDummy?.();
}

// Every time frame comes ready made, so a fetch is one slice.
kit.addExchangeSchema({
  exchangeName: "memory",
  async getCandles(_symbol, interval, since, limit) {
    const candles = series[interval];
    const start = (since.getTime() - candles[0].timestamp) / (candles[1].timestamp - candles[0].timestamp);
    return candles.slice(start, start + limit);
  },
});

// Stepping only when the strategy is due is much quicker than stepping through each minute.
kit.addFrameSchema({ frameName: "stretch", interval: every, startDate: new Date(first), endDate: new Date(last) });

async function backtest(strategyName, look) {
  kit.addStrategySchema({
    strategyName,
    interval: every,
    async getSignal(symbol) {
      for (const [interval, count] of windows) look(await kit.getCandles(symbol, interval, count));
      return null;
    },
  });
  const began = process.cpuUsage();
  for await (const result of kit.Backtest.run("SIM", { strategyName, exchangeName: "memory", frameName: "stretch" })) {
    throw new Error(`The strategy only waits, yet a signal was ${result.action}`);
  }
  const { user, system } = process.cpuUsage(began);
  return (user + system) / 1e6;
}

// This untimed run also warms up the JIT compiler.
const closes = [];
await backtest("check", (candles) => closes.push(candles.map((candle) => candle.close)));

const timed = [];
for (let round = 0; round < rounds; round++) {
  let rises = 0;
  const seconds = await backtest(`round-${round}`, (candles) => (rises += candles.at(-1).close > candles[0].close));
  timed.push({ seconds, rises });
}
writeFileSync(process.argv[3], JSON.stringify({ closes, timed }));
process.exit(0);
