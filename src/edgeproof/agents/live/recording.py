"""Joins the recorder to a workspace: its settings, its lock, and the proposals whose data must stay."""

import io
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import IO, Any

from edgeproof.agents.review.proposals import listed
from edgeproof.agents.store import AgentStore, Clock, wall_clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError, Model, unknown_name, validated
from edgeproof.market.clock import NEVER, SECOND, parse_time
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.sources.chain.indexer import ChainIndexer
from edgeproof.sources.chain.settings import ChainSettings
from edgeproof.sources.tokens.gecko import GeckoSource
from edgeproof.sources.tokens.lines import LinesSource
from edgeproof.sources.tokens.recorder import Recorder
from edgeproof.sources.tokens.settings import RecordSettings
from edgeproof.sources.tokens.source import TokenSource
from edgeproof.storage.locks import file_lock

SOURCES = ("chain", "gecko", "stdin")


@contextmanager
def recorder_for(
    workspace: Workspace,
    sources: Sequence[str],
    clock: Clock = wall_clock,
    *,
    sleep: Callable[[float], object] = time.sleep,
    overrides: Mapping[str, Any] | None = None,
) -> Iterator[Recorder]:
    """The workspace's one recorder. `overrides` are settings that win over those of `edgeproof.toml`."""

    def settings_of(group: type[Model]) -> Model:
        given = {name: value for name, value in (overrides or {}).items() if name in group.model_fields}
        return validated(group, workspace.settings(group) | given, where="record", what="setting")

    if not sources:
        raise InputError(f"Name a source with --source: {', '.join(SOURCES)}.")
    for name in sources:
        if name not in SOURCES:
            raise InputError(unknown_name("source", name, SOURCES))
    settings, state = settings_of(RecordSettings), workspace.folder / "data" / "recorder"
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(state / "lock", wait=False))
        except InputError as error:
            raise InputError(f"Cannot record into {workspace.folder}, which takes one recorder. {error}") from None
        # In order of trust, whatever the order in which they were named.
        opened: list[TokenSource] = []
        if "chain" in sources:
            chain = settings_of(ChainSettings)
            opened.append(ChainIndexer(chain, state / "chain", sleep=sleep, clock=lambda: clock() / SECOND))
        if "gecko" in sources:
            opened.append(stack.enter_context(closing(GeckoSource(settings, state / "gecko", clock, sleep))))
        if "stdin" in sources:
            opened.append(LinesSource(_standard_input(), clock, sleep))
        protected = partial(protected_spans, workspace, clock)
        yield Recorder(SnapshotStore(workspace.snapshots), opened, settings, clock, sleep, protected)


def protected_spans(workspace: Workspace, clock: Clock) -> list[tuple[int, int]]:
    """What each waiting proposal was judged on. One on trial is also judged on everything since."""
    with AgentStore(workspace.folder, clock) as store:
        waiting = listed(store, waiting_only=True)
    spans = []
    for proposal in waiting:
        if proposal["gate"]["kind"] == "token_filter":
            edges = [parse_time(edge, "window_edges") for edge in proposal["gate"]["window_edges"]]
            spans.append((min(edges), NEVER if proposal["status"] == "trial" else max(edges)))
    return spans


def _standard_input() -> IO[bytes]:
    try:
        # A reader of its own: Python aborts at exit if a thread is still waiting on that of `sys.stdin`.
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return sys.stdin.buffer
