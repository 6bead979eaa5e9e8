// Draws a run's trades on its candles. Candles are merged to fit the view, so zooming in brings back their detail.
document.querySelectorAll(".prices").forEach(async (card) => {
  const { themed, styled, config } = chartStyle;
  const part = (name) => card.querySelector(name);
  const [plot, menu, panel] = [".plot", "select", ".chosen"].map(part);
  const rows = document.querySelectorAll("tr[data-trade]");
  const bytes = Uint8Array.from(atob(part(".packed").textContent), (char) => char.charCodeAt(0));
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const byRow = new Map(data.trades.map((trade) => [trade.row, trade]));

  // Undoes `as_steps` in candles.py.
  for (const { time, open, high, low, close } of data.markets) {
    for (let row = 0; row < time.length; row++) {
      time[row] += time[row - 1] ?? 0;
      open[row] += close[row - 1] ?? 0;
      close[row] += open[row];
      high[row] += Math.max(open[row], close[row]);
      low[row] = Math.min(open[row], close[row]) - low[row];
    }
  }

  // Times go to Plotly as text: it may move a number into the reader's time zone.
  const stamp = (time) => new Date(time).toISOString().slice(0, 23).replace("T", " ");
  const parse = (text) => Date.parse(`${(text + "0000-01-01 00:00:00".slice(text.length)).replace(" ", "T")}Z`);
  const inert = (text) => text.replace(/[&<>%]/g, (char) => `&#${char.charCodeAt(0)};`);
  const UNITS = [["day", 864e5], ["hour", 36e5], ["minute", 6e4], ["second", 1e3], ["millisecond", 1]];
  const lengthName = (ms) => UNITS.filter(([, unit]) => ms % unit === 0).map(([name, unit]) => `${ms / unit}-${name}`)[0];
  const extremes = (values) => [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];

  // The last row at or before `time`, or -1.
  function rowAt(times, time) {
    let [low, high] = [0, times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (times[middle] <= time) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  let span, chosen, pixelsEach;
  const market = () => data.markets[menu.selectedIndex];
  const rowsOf = (...times) => times.map((time) => Math.max(rowAt(market().time, time), 0));
  const width = () => Math.max(plot.clientWidth - 66, 200);
  const startOf = (trade) => trade.fills[0][0];
  const endOf = (trade) => Math.max(trade.fills.at(-1)[0], trade.open ? data.markets[trade.market].time.at(-1) : 0);

  function candlesInView() {
    const all = market();
    let [first, stop] = [rowAt(all.time, span[0] - all.interval - 1) + 1, rowAt(all.time, span[1]) + 1];
    const most = width() / pixelsEach;
    const fitting = data.steps.find((step) => step >= 2 * all.interval && (span[1] - span[0]) / step <= most);
    const needed = stop - first > most ? (fitting ?? data.steps.at(-1)) : 0;
    const step = Math.max(needed, all.merged.slice(rowsOf(span[0])[0], stop).includes(1) ? data.merged_step : 0);
    const floor = (time) => (step ? time - (time % step) : time);
    if (step) [first, stop] = [floor(span[0]), floor(span[1]) + step].map((time) => rowAt(all.time, time - 1) + 1);

    const seen = { time: [], open: [], high: [], low: [], close: [] };
    const price = (ticks) => Number((ticks * all.tick).toPrecision(14));
    for (let row = first; row < stop; row++) {
      const at = seen.time.length - (seen.time.at(-1) === floor(all.time[row]) ? 1 : 0);
      seen.time[at] = floor(all.time[row]);
      seen.open[at] ??= all.open[row];
      seen.high[at] = Math.max(seen.high[at] ?? -Infinity, all.high[row]);
      seen.low[at] = Math.min(seen.low[at] ?? Infinity, all.low[row]);
      seen.close[at] = all.close[row];
    }
    for (const name of ["open", "high", "low", "close"]) seen[name] = seen[name].map(price);
    const length = step || all.interval;
    const name = length ? `${lengthName(length)} candles` : "Snapshots";
    const detail = !step ? ", in full detail." : step === needed ? ". Zoom in for more detail." : ". The file has no finer ones here.";
    // A candle is drawn around its opening time, so a fill goes there too.
    const place = (time) => [seen.time[rowAt(seen.time, time)]].find((opened) => time < opened + length) ?? time;
    const edges = (trade) => [place(startOf(trade)) - length / 2, place(endOf(trade)) + length / 2].map(stamp);
    return { ...seen, length, place, edges, said: stop > first ? name + detail : "There are no prices here." };
  }

  function priceTrace(look, { time, open, high, low, close, length }) {
    const x = time.map(stamp);
    if (length) return { ...look, x, open, high, low, close };
    return { x, y: close, mode: "lines+markers", line: look.decreasing.line, marker: { size: 4 }, hoverinfo: "x+y" };
  }

  function fillTrace({ name, trace }, trades, seen, scale) {
    const fills = trades.flatMap((trade) => trade.fills.filter((fill) => fill[2] === name).map(([time, price]) => ({ trade, time, price })));
    const story = ({ trade, time, price }) => [
      trade.title,
      `${stamp(time).slice(0, 16)} at ${Number(price.toPrecision(7))}`,
      trade.facts[0].slice(0, 2).join(" "),
    ];
    const size = fills.map(({ trade }) => trace.marker.size * (trade === chosen ? 1.7 : scale));
    const opacity = fills.map(({ trade }) => (chosen && trade !== chosen ? 0.45 : 1));
    return {
      ...trace,
      name,
      x: fills.map(({ time }) => stamp(seen.place(time))),
      y: fills.map(({ price }) => price),
      customdata: fills.map(({ trade }) => trade.row),
      text: fills.map((fill) => story(fill).map(inert).join("<br>")),
      marker: { ...trace.marker, size, opacity },
    };
  }

  function levelTrace({ name, colour }, trades, seen) {
    const own = trades.filter((trade) => name in trade.levels);
    return {
      name,
      x: own.flatMap((trade) => [...seen.edges(trade), null]),
      y: own.flatMap((trade) => [trade.levels[name], trade.levels[name], null]),
      mode: "lines",
      hoverinfo: "skip",
      line: { color: themed("color", `--${colour}`), width: 1.3, dash: "4px,3px" },
    };
  }

  function heights(seen, trades) {
    const fills = trades.flatMap((trade) => trade.fills).filter(([time]) => time >= span[0] && time <= span[1]);
    const [low, high] = extremes([...seen.low, ...seen.high, ...fills.map(([, price]) => price)]);
    if (low > high) return [0, 1];
    // A far level would flatten the candles.
    const isNear = (level) => Math.abs(level - (high + low) / 2) < 2.5 * (high - low);
    const [bottom, top] = extremes([low, high, ...(trades.includes(chosen) ? Object.values(chosen.levels).filter(isNear) : [])]);
    const room = (top - bottom || top) / 14;
    return [bottom - room, top + room];
  }

  function draw() {
    const { candles, marks, layout } = JSON.parse(part(".looks").textContent, themed);
    const seen = candlesInView();
    const inView = data.trades.filter((trade) => trade.market === menu.selectedIndex && startOf(trade) <= span[1] && endOf(trade) >= span[0]);
    // An even sample. The largest trades would often be mostly winners.
    const every = Math.ceil(inView.length / (width() / 6));
    const trades = inView.filter((trade, at) => at % every === 0 || trade === chosen);
    const isClose = inView.length <= width() / 25;
    const levelled = chosen ? [chosen] : isClose ? trades : [];
    const traces = marks.map((mark) => (mark.trace.marker ? fillTrace(mark, trades, seen, isClose ? 1.25 : 1) : levelTrace(mark, levelled, seen)));

    layout.xaxis.range = [span[0] - seen.length, span[1] + seen.length].map(stamp);
    layout.yaxis = { ...layout.yaxis, nticks: 8, range: heights(seen, trades) };
    if (chosen) {
      const [x0, x1] = seen.edges(chosen);
      const fillcolor = themed("color", "--accent-wash");
      layout.shapes = [{ type: "rect", layer: "below", x0, x1, yref: "paper", y0: 0, y1: 1, line: { width: 0 }, fillcolor }];
    }
    const thinned = ` To leave room, 1 in ${every} trades is marked.`;
    part("output").textContent = seen.said + (trades.length < inView.length ? thinned : "");
    return Plotly.react(plot, [priceTrace(candles, seen), ...traces.reverse()], styled(layout), config);
  }

  function view(from, to, pixels = 3) {
    [span, pixelsEach] = [[from, Math.max(to, from + Math.max(4 * market().interval, 1000))], pixels];
    return draw();
  }

  // Without leaving the symbol's own prices.
  function move(middle, length) {
    const [first, last] = [market().time[0], market().time.at(-1)];
    const from = Math.max(Math.min(middle - length / 2, last - length), first);
    return view(from, Math.min(from + length, last));
  }

  // With some candles on either side, as far as those are in full detail.
  function around(from, to = from) {
    const { time, merged } = market();
    let [first, last] = rowsOf(from, to);
    const count = last - first;
    for (let more = Math.max(count / 6, (Math.min(width() / 8, 80) - count) / 2); more > 0; more--) {
      if (merged[first - 1] === 0) first--;
      if (merged[last + 1] === 0) last++;
    }
    return view(Math.min(time[first], from), Math.max(time[last], to), 1);
  }

  function describe(trade) {
    const element = (tag, className, textContent) => Object.assign(document.createElement(tag), { className, textContent });
    const facts = trade.facts.map(([label, text, note, tone]) => {
      const fact = document.createElement("div");
      fact.append(element("dt", "", label), element("dd", `value ${tone}`, text), element("dd", "note", note));
      return fact;
    });
    part(".chosen h3").textContent = `Trade ${(trade.row + 1).toLocaleString("en")}: ${trade.title}`;
    part(".chosen dl").replaceChildren(...facts);
    part("[data-do=previous]").disabled = trade === data.trades[0];
    part("[data-do=next]").disabled = trade === data.trades.at(-1);
  }

  function choose(trade) {
    [chosen, panel.hidden] = [trade, !trade];
    for (const row of rows) row.classList.toggle("current", Number(row.dataset.trade) === trade?.row);
    if (!trade) return move(0, Infinity);
    menu.selectedIndex = trade.market;
    describe(trade);
    // A trade that is too long to see whole in full detail opens at its end.
    const [first, last] = rowsOf(startOf(trade), endOf(trade));
    const fits = (last - first) * 1.4 < width() && !market().merged.slice(first, last + 1).includes(1);
    return fits ? actions.whole() : actions.exit();
  }

  const shift = (by, times) => () => move((span[0] + span[1]) / 2 + by * (span[1] - span[0]), times * (span[1] - span[0]));
  const actions = {
    earlier: shift(-0.5, 1),
    later: shift(0.5, 1),
    closer: shift(0, 1 / 3),
    further: shift(0, 3),
    all: () => choose(undefined),
    entry: () => around(startOf(chosen)),
    whole: () => around(startOf(chosen), endOf(chosen)),
    exit: () => around(chosen.fills.at(-1)[0]),
    previous: () => choose(data.trades[data.trades.indexOf(chosen) - 1]),
    next: () => choose(data.trades[data.trades.indexOf(chosen) + 1]),
  };

  await actions.all();
  for (const button of card.querySelectorAll("[data-do]")) button.addEventListener("click", actions[button.dataset.do]);
  for (const row of rows) {
    row.addEventListener("click", () => {
      choose(byRow.get(Number(row.dataset.trade)));
      card.scrollIntoView({ block: "nearest" });
    });
  }
  menu.addEventListener("change", actions.all);
  plot.on("plotly_click", ({ points: [point] }) => byRow.has(point.customdata) && choose(byRow.get(point.customdata)));
  plot.on("plotly_relayout", (change) => "xaxis.range[0]" in change && view(...plot.layout.xaxis.range.map(parse)));
  plot.on("plotly_doubleclick", actions.all);
  document.addEventListener("chartzoom", ({ detail }) => (detail ? view(...detail.map(parse)) : actions.all()));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
});
