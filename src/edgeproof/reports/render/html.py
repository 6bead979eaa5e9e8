"""Reports as HTML. `templates/blocks.html` has a macro for each type of block, under the name of its class."""

from functools import cache
from typing import TYPE_CHECKING

from edgeproof.reports.blocks import Block, Blocks, Report

if TYPE_CHECKING:
    from jinja2 import Environment


def html_page(report: Report) -> str:
    """One file that asks the network for nothing."""
    return environment().get_template("report.html").render(report=report)


def html(shown: Block | Blocks | None) -> str:
    """Markup for a page that has the stylesheet and the scripts. Templates call this too."""
    from markupsafe import Markup

    macros = environment().get_template("blocks.html").module
    blocks = [shown] if isinstance(shown, Block | None) else shown
    return Markup().join(getattr(macros, type(block).__name__)(block) for block in blocks if block)


@cache
def environment(*packages: str) -> "Environment":
    """It escapes every value, and finds the templates of `packages` as well as the reports' own."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    loader = ChoiceLoader([PackageLoader(package) for package in (*packages, "edgeproof.reports.render")])
    made = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    made.globals.update(html=html, plotly_script=plotly_script)
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return made


def plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())
