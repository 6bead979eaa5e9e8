"""How a result shows itself in a notebook. Results lie below reports, so `reports/notebook.py` registers the ways."""

from functools import singledispatch
from typing import Any


@singledispatch
def html_of(result: object) -> str:
    raise NotImplementedError(type(result))


@singledispatch
def figure_of(result: object) -> Any:
    raise NotImplementedError(type(result))


class Showable:
    def _repr_html_(self) -> str:
        return html_of(self)

    def plot(self) -> Any:
        """Its curves, as a Plotly figure. A notebook shows it, and in a script you call `.show()` on it."""
        return figure_of(self)
