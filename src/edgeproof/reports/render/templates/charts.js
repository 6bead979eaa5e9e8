// What all charts share: the stylesheet's colours and fonts.
var chartStyle = (() => {
  const touch = matchMedia("(pointer: coarse)").matches;
  const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

  function styled(layout) {
    const font = { family: css("--font"), size: 11, color: css("--soft") };
    const axis = { gridcolor: css("--rule"), zeroline: false, automargin: true, ticklabelstandoff: 6 };
    return {
      font,
      margin: { l: 58, r: 8, t: 8, b: 24 },
      paper_bgcolor: css("--card"),
      plot_bgcolor: css("--card"),
      showlegend: false,
      // On a phone, a drag has to scroll the page.
      dragmode: touch ? false : "zoom",
      hoverlabel: { bgcolor: css("--card"), bordercolor: css("--muted"), align: "left", font: { ...font, size: 12, color: css("--ink") } },
      ...layout,
      xaxis: { ...axis, showgrid: false, spikecolor: css("--muted"), spikethickness: -1, ...layout.xaxis },
      yaxis: { ...axis, fixedrange: true, nticks: 6, ...layout.yaxis },
    };
  }

  return {
    styled,
    themed: (key, value) => (key.endsWith("color") && value.startsWith("--") ? css(value) : value),
    config: { displayModeBar: false, responsive: true, showTips: false, doubleClick: false },
  };
})();

// Draws each chart from the JSON beside it.
(() => {
  const { themed, styled, config } = chartStyle;
  const plots = [...document.querySelectorAll(".chart .plot")];
  const read = (plot) => JSON.parse(plot.nextElementSibling.textContent, themed);

  // Time charts share one span, so that what happened at once lines up down the page.
  const timed = plots.filter((plot) => read(plot).layout.xaxis?.type === "date");
  const ends = timed.flatMap((plot) => read(plot).data.flatMap(({ x }) => [x[0], x.at(-1)])).sort();
  const whole = [ends[0], ends.at(-1)];
  let span = whole;

  function draw(plot) {
    const { data, layout } = read(plot);
    if (timed.includes(plot)) {
      layout.xaxis.range = [...span];
      if (span !== whole && data[0].y && !data[0].stackgroup) layout.yaxis.range = heights(data);
    }
    return Plotly.react(plot, data, styled(layout), config);
  }

  // Plotly would keep the scale of the whole series, which flattens a short span.
  function heights(data) {
    const seen = data.flatMap(({ x, y }) => y.filter((value, i) => value !== null && x[i] >= span[0] && x[i] <= span[1]));
    const [low, high] = [Math.min(...seen), Math.max(...seen)];
    return low < high ? [low - (high - low) / 15, high + (high - low) / 15] : undefined;
  }

  function zoom(to) {
    span = to;
    timed.forEach(draw);
    document.dispatchEvent(new CustomEvent("chartzoom", { detail: span === whole ? null : span }));
  }

  for (const plot of plots) draw(plot);
  for (const plot of timed) {
    plot.on("plotly_relayout", (change) => "xaxis.range[0]" in change && zoom([...plot.layout.xaxis.range]));
    plot.on("plotly_doubleclick", () => zoom(whole));
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plots.forEach(draw));
})();
