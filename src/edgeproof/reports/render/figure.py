"""Charts as one Plotly figure, for a notebook or a script."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from edgeproof.reports.charts import Chart, inert

_TALL, _SHORT, _GAP, _MARGIN = 260, 110, 50, 30  # pixels
_LINE = 18


def plotly_figure(charts: Sequence[Chart], banners: Sequence[str]) -> Any:
    """One above another, on one axis of time."""
    from plotly.subplots import make_subplots

    colours, heights = _colours(), [_SHORT if chart.short else _TALL for chart in charts]
    inner = sum(heights) + _GAP * (len(charts) - 1)
    figure = make_subplots(
        len(charts),
        shared_xaxes=True,
        row_heights=heights,
        vertical_spacing=_GAP / inner,
        subplot_titles=[inert(chart.title) for chart in charts],
    )
    listed = set()
    for row, chart in enumerate(charts, 1):
        drawn = _coloured(chart.figure, colours)
        for series, trace in zip(chart.series, drawn["data"], strict=True):
            key = inert(f"{series.name} {series.colour}")
            legend = {"name": inert(series.name), "legendgroup": key, "showlegend": key not in listed}
            figure.add_trace({"type": "scatter", **trace, **legend}, row=row, col=1)
            listed.add(key)
        figure.update_xaxes(drawn["layout"]["xaxis"], rangeslider_visible=False, row=row)
        figure.update_yaxes(drawn["layout"]["yaxis"], row=row)
        for shape in drawn["layout"].get("shapes", ()):
            figure.add_shape(shape)
    notes = [line for text in (*banners, *(chart.note for chart in charts)) for line in textwrap.wrap(text, 110)]
    top = 2 * _MARGIN + _LINE * len(notes)
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    return figure.update_layout(
        template="plotly_white",
        title={"text": "<br>".join(map(inert, notes)), "font_size": 12, "x": 0.01, "y": 1 - _LINE / (inner + top)},
        height=inner + top + _MARGIN,
        margin={"t": top, "b": _MARGIN, "l": 60, "r": 20},
    )


def _colours() -> dict[str, str]:
    """Those of the stylesheet's light theme, which comes first."""
    style = files(__package__).joinpath("templates/style.css").read_text(encoding="utf-8")
    return dict(reversed(re.findall(r"(--[\w-]+): ([^;]+);", style))) | {"transparent": "rgba(0, 0, 0, 0)"}


def _coloured(value: Any, colours: Mapping[str, str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _coloured(each, colours, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_coloured(each, colours, key) for each in value]
    return colours.get(value, value) if key.endswith("color") else value
