"""Serves the tools over standard input and output."""

import json
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from edgeproof.errors import EdgeproofError, InputError, unknown_name, validated
from edgeproof.mcp.referee import Referee
from edgeproof.mcp.terms import RefereeTerms
from edgeproof.mcp.tools import TOOLS, ToolCall
from edgeproof.validation.sweeps.cores import core_count

_LONGEST_TEXT = 2000
_INSTRUCTIONS = """\
edgeproof says whether a change to a trading strategy is really better. Every try is counted, and raises the bar for \
all later ones, so try few ideas and choose them with care. Start with data and trials. Search with backtest, compare, \
sweep and gate, and follow next_step: keep means keep the current rules, wait means that the evidence is too thin, \
confirm means call confirm, and adopt means tell the user that the fix held on unseen dates. "Not enough evidence" is \
a good answer: report it as it is. The user sets the data, the costs and the seal. Do not read the data files or \
change the workspace yourself. Where a message names a flag, --set is params and --grid is grid, and one that no tool \
has is for the user."""


def server_for(terms: RefereeTerms) -> Server[Any]:
    """The SDK's low-level server, since its other one passes over an unknown argument such as fee_bps in silence."""
    referee, cores = Referee(terms), anyio.Semaphore(core_count())

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(*each) for each in TOOLS.items()])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in TOOLS:
                raise InputError(unknown_name("tool", call.name, TOOLS))
            tool = validated(TOOLS[call.name], call.arguments or {}, where=call.name, what="argument")
            async with cores:
                terms.check_workspace()
                answer = _short(await tool.answer(referee))
        except (EdgeproofError, OSError) as error:
            return types.CallToolResult(content=[types.TextContent(text=_short(str(error)))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=json.dumps(answer))], structured_content=answer)

    return Server(
        "edgeproof",
        version=version("edgeproof"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(terms: RefereeTerms) -> None:
    async def serve() -> None:
        server = server_for(terms)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(serve)


def _described(name: str, tool: type[ToolCall]) -> types.Tool:
    schema = tool.model_json_schema()
    return types.Tool(
        name=name,
        description=" ".join(schema.pop("description").split()),
        input_schema=schema | {"title": name},
        annotations=types.ToolAnnotations(read_only_hint=name in ("trials", "data")),
    )


def _short(value: Any) -> Any:
    """A strategy's error or parameter may be of any length, and may not be valid Unicode."""
    match value:
        case dict():
            return {key: _short(each) for key, each in value.items()}
        case list():
            return [_short(each) for each in value]
        case str():
            text, half = value.encode(errors="replace").decode(), _LONGEST_TEXT // 2
            return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} ... {text[-half:]}"
    return value
