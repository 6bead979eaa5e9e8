"""Runs a command in a process of its own, which keeps a strategy away from the protocol and loads it afresh."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryFile
from typing import NamedTuple

import anyio
import psutil

from edgeproof.errors import InputError
from edgeproof.llm.wire.providers import PROVIDERS

_KEPT_BYTES = 65_536


class Ending(NamedTuple):
    status: int
    output: bytes
    error: str


async def run_command(words: Sequence[str], seconds: float, *, printing: bool, cwd: Path | None = None) -> Ending:
    """Standard output is kept only if the command is `printing` its result, which one that runs a strategy is not."""
    keys = {provider.key_variable for provider in PROVIDERS.values()}
    env = {name: value for name, value in os.environ.items() if name not in keys} | {"PYTHONIOENCODING": "utf-8"}
    # With -P, a file in the current folder cannot stand in for a module.
    command, said = [sys.executable, "-P", "-m", "edgeproof", *words], b""
    with TemporaryFile() as output, anyio.move_on_after(seconds):
        stdout = output if printing else DEVNULL
        async with await anyio.open_process(command, stdin=DEVNULL, stdout=stdout, cwd=cwd, env=env) as process:
            assert process.stderr
            try:
                async for chunk in process.stderr:
                    said = (said + chunk)[-_KEPT_BYTES:]
                status = await process.wait()
            finally:
                if process.returncode is None:
                    _kill(process.pid)
        output.seek(0)
        return Ending(status, output.read(), _error(said.decode(errors="replace"), status))
    raise InputError(
        f"This was stopped after {seconds:g} seconds. Look for an endless loop, or ask for less. A sweep goes on from "
        "where it stopped when it is called again."
    )


def _kill(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _error(said: str, status: int) -> str:
    """The command's own message, without what the strategy printed before it."""
    _, found, message = f"\n{said}".replace("\r\n", "\n").rpartition("\nError: ")
    if found and status > 1:
        return message.strip()
    return f"The command ended with status {status}, and gave no result. {said[-1000:].strip()}".strip()
