"""`edgeproof serve`"""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgeproof.agents.store import AgentStore
from edgeproof.cli import options
from edgeproof.cli.demo import AGENT as DEMO_AGENT
from edgeproof.errors import InputError
from edgeproof.web.settings import open_workspace

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. Any other needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="EDGEPROOF_TOKEN", help="The access token that every request needs.")
    ] = None,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Open the web app: agents, proposals, past runs and backtests, with a JSON API."""
    import uvicorn

    from edgeproof.web.app import create_app

    def app_for(shown: Path) -> "ASGIApp":
        return create_app(open_workspace(shown), host=host, token=token, is_demo=_agents_in(shown) == [DEMO_AGENT])

    folder = shown_folder(home)
    app = app_for(home) if folder == home else until_in_use(home, app_for)
    with _listening(host, port) as listener, suppress(KeyboardInterrupt):
        if folder != home:
            typer.echo(f"There are no agents in {home} yet, so this shows the demo until there are.")
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        typer.echo(f"Serving {folder} at {address} until you press Ctrl+C.")
        config = uvicorn.Config(app, log_level="warning", server_header=False, ws="none")
        uvicorn.Server(config).run([listener])


def until_in_use(home: Path, app_for: Callable[[Path], "ASGIApp"]) -> "ASGIApp":
    """The demo's app, and for good that of `home` once it has something to show, or is sent a file."""
    from edgeproof.web.guards import UPLOAD_PATHS

    shown, app = home / "demo", app_for(home / "demo")

    async def chosen(scope: "Scope", receive: "Receive", send: "Send") -> None:
        nonlocal shown, app
        is_upload = scope.get("method") == "POST" and scope["path"] in UPLOAD_PATHS
        if shown != home and (is_upload or shown_folder(home) == home):
            shown, app = home, app_for(home)
        await app(scope, receive, send)

    return chosen


def shown_folder(home: Path) -> Path:
    """The demo's workspace stands in for one that has no agents, data or runs of its own."""
    in_use = _agents_in(home) or any(home.glob("data/**/*.parquet")) or any(home.glob("runs/*"))
    return home / "demo" if not in_use and _agents_in(home / "demo") else home


def _agents_in(folder: Path) -> list[str]:
    if not (folder / "edgeproof.sqlite").exists():
        return []
    with AgentStore(folder) as store:
        return store.names()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None
    # Connections inherit this. Without it, a small answer can wait 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
