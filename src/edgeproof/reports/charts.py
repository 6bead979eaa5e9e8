"""Charts as plain Plotly data. A colour is the name of a stylesheet variable, so it follows the theme."""

import base64
import html
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from edgeproof.market.clock import Floats
from edgeproof.reports.blocks import Drawing
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.reports.thinning import extreme_rows
from edgeproof.reports.wording import plain

Colour = Literal["accent", "muted", "gain", "loss", "ink", "teal", "amber", "violet", "rose"]
Shape = Literal["arrow-up", "arrow-down", "circle", "x"]
Unit = Literal["usd", "pct", "price", "count"]

MOST_POINTS = 3000

_AXES: dict[Unit, dict[str, str]] = {
    "usd": {"tickprefix": "$", "tickformat": ",.10~r", "hoverformat": ",.2f"},
    "pct": {"ticksuffix": "%", "tickformat": ",.6~r", "hoverformat": ",.2f"},
    "count": {"tickformat": ",d", "rangemode": "tozero"},
    "price": {"tickformat": ",.8~g", "hoverformat": ",.8~g"},
}
# Grey, so that green and red are left to the trades. A rising candle is hollow.
_CANDLES = {
    "type": "candlestick",
    "name": "Price",
    "hoverinfo": "x+y",
    "increasing": {"line": {"color": "--muted", "width": 1}, "fillcolor": "--card"},
    "decreasing": {"line": {"color": "--muted", "width": 1}, "fillcolor": "--muted"},
}


@dataclass(frozen=True)
class Series:
    """A Plotly trace, with what the page needs to draw its key."""

    name: str
    colour: Colour
    shape: Shape | Literal["line", "dashes", "candles"]
    trace: dict[str, Any]


@dataclass(frozen=True)
class Chart(Drawing):
    title: str
    series: tuple[Series, ...]
    layout: dict[str, Any]
    note: str = ""
    short: bool = False

    @property
    def figure(self) -> dict[str, Any]:
        return {"data": [series.trace for series in self.series], "layout": self.layout}


@dataclass(frozen=True)
class PriceChart(Drawing):
    """Trades on candles, of one symbol at a time. `prices.js` draws from `data` whatever is in view."""

    symbols: Sequence[str]
    keys: Sequence[Series]  # how each kind of mark looks
    data: Mapping[str, Any]
    note: str = ""

    @property
    def looks(self) -> dict[str, Any]:
        marks = [{"name": each.name, "colour": each.colour, "trace": each.trace} for each in self.keys]
        return {"candles": _CANDLES, "marks": marks, "layout": _layout("price", "closest")}

    @property
    def packed(self) -> str:
        text = json.dumps(self.data, separators=(",", ":"), allow_nan=False)
        return base64.b64encode(zlib.compress(text.encode(), 4)).decode()


class Tile(NamedTuple):
    text: str
    colour: Colour
    strength_pct: int
    outlined: bool


@dataclass(frozen=True)
class HeatMap(Drawing):
    title: str
    across: str
    down: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Tile]]]
    note: str
    is_calendar: bool = False  # its rows may wrap on a phone, and Markdown shows it too


def time_chart(title: str, unit: Unit, series: Iterable[Series], note: str = "", *, short: bool = False) -> Chart:
    """Series over time. All such charts on a page zoom together."""
    drawn = tuple(one for one in series if one.trace["x"])
    layout = _layout(unit, "x unified" if all(one.shape == "line" for one in drawn) else "closest")
    return Chart(plain(title), drawn, layout, plain(note), short)


def _layout(unit: Unit, hovermode: str) -> dict[str, Any]:
    xaxis = {"type": "date", "hoverformat": "%Y-%m-%d %H:%M UTC", "rangeslider": {"visible": False}}
    return {"xaxis": xaxis, "yaxis": _AXES[unit], "hovermode": hovermode}


def candlesticks(times: pl.Series, open_: Floats, high: Floats, low: Floats, close: Floats) -> Series:
    prices = {"open": open_, "high": high, "low": low, "close": close}
    return Series("Price", "muted", "candles", {**_CANDLES, "x": _stamps(times), **json_safe(prices)})


def line(name: str, times: pl.Series, values: pl.Series, colour: Colour, *, filled: bool = False) -> Series:
    """A line of any length, thinned so that its highs and lows survive."""
    rows = extreme_rows(values.to_numpy(), MOST_POINTS)
    trace = {
        **_points(times.gather(rows), values.gather(rows)),
        "mode": "lines",
        "line": {"color": f"--{colour}", "width": 1.6 if colour == "accent" else 1.1},
        # The name goes in as data, since Plotly would fill in any %{...} that stood in the template.
        "meta": [inert(name)],
        "hovertemplate": "%{meta[0]} %{y}<extra></extra>",
    }
    if filled:
        trace |= {"fill": "tozeroy", "fillcolor": f"--{colour}-wash"}
    return Series(plain(name), colour, "line", trace)


def band(name: str, times: pl.Series, values: pl.Series, colour: Colour) -> Series:
    """One layer of a stack. Layers are thinned alike, so that they still add up."""
    rows = np.linspace(0, len(times) - 1, min(len(times), MOST_POINTS // 2)).round().astype(int)
    series = line(name, times.gather(rows), values.gather(rows), colour)
    layer: dict[str, Any] = {
        "stackgroup": "all",
        "fillcolor": f"--{colour}",
        "line": {"color": f"--{colour}", "width": 0},
    }
    if colour == "ink":
        # Solid ink would draw the eye from every other layer.
        layer["fillpattern"] = {"shape": "/", "size": 5, "solidity": 0.2, "fgcolor": "--ink", "bgcolor": "--card"}
    return replace(series, trace=series.trace | layer)


def markers(
    name: str, times: pl.Series, values: pl.Series, colour: Colour, shape: Shape, hovers: Iterable[Sequence[str]]
) -> Series:
    """A mark at each point. `hovers` gives each one's lines of text."""
    trace = {
        **_points(times, values),
        "mode": "markers",
        "marker": {
            "color": f"--{colour}",
            "symbol": shape,
            "size": 9 if shape.startswith("arrow") else 6.5,
            "line": {"color": "--card", "width": 0.5},
        },
        "text": ["<br>".join(map(inert, lines)) for lines in hovers],
        "hoverinfo": "text",
    }
    return Series(plain(name), colour, shape, trace)


def _points(times: pl.Series, values: pl.Series) -> dict[str, Any]:
    return {"x": _stamps(times), "y": json_safe(values.to_list())}


def _stamps(times: pl.Series) -> list[str]:
    """Times go as text: Plotly may move a number into the reader's time zone."""
    return times.dt.to_string("%Y-%m-%d %H:%M:%S").to_list()


def inert(text: str) -> str:
    """Plotly reads tags and links in its labels, and shows entities as the characters they stand for."""
    return html.escape(plain(text), quote=False).replace("%{", "&#37;{")
