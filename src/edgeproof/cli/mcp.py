"""`edgeproof mcp`"""

from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.backtesting.confirm import confirm_flags
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS
from edgeproof.cli.freqtrade_options import FREQTRADE_FLAGS
from edgeproof.errors import InputError, validated
from edgeproof.execution.settings import Settings
from edgeproof.mcp.terms import RefereeTerms
from edgeproof.strategies.base import COST_RULES

_flag = options.panel("Costs in rules files")


@options.with_flags(options.TRADING_FLAGS, FREQTRADE_FLAGS, FUNDING_FLAGS, FILE_FLAGS)
def mcp(
    context: typer.Context,
    data: options.Data = None,
    symbol: options.Symbol = None,
    timeout_seconds: Annotated[float, typer.Option(min=1, help="Stop a call after this long.")] = 600,
    apy_haircut_pct: Annotated[float | None, _flag("--apy-haircut-pct", "What lp rules must say.", "N", "50")] = None,
    stale_haircut_pct: Annotated[
        float | None, _flag("--stale-haircut-pct", "What a token filter must say.", "N", "0")
    ] = None,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Referee a coding agent: serve it tools over MCP, on this data and at these costs."""
    if not find_spec("mcp"):
        raise InputError(
            "edgeproof mcp needs the extra edgeproof[mcp]. In your clone of edgeproof, run: pip install '.[mcp]'"
        )
    from edgeproof.mcp.server import serve_stdio

    validated(Settings, options.settings_of(context), where="mcp", what="setting")
    cost_rules = {name: value for name in COST_RULES if (value := context.params[name]) is not None}
    with suppress(KeyboardInterrupt):
        serve_stdio(RefereeTerms(home, confirm_flags(context), cost_rules, timeout_seconds))
