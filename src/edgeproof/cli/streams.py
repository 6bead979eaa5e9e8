"""Makes sure that a result which could not be written is never taken for a success."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Destination(io.FileIO):
    """Keeps its failure for the end, so that the command can still save to `--out`."""

    failure: OSError | None = None

    def write(self, content: Any, /) -> int:
        if not self.failure:
            try:
                return super().write(content)
            except BrokenPipeError:  # The reader has had enough, as `head` does.
                raise
            except OSError as error:
                self.failure = error
        return len(content)


@contextmanager
def checked_streams() -> Iterator[None]:
    """Exits with 2 if standard output was cut short. Standard error may be on the same full disk, so it is lenient."""
    output, _ = _redirected("stdout"), _redirected("stderr")
    try:
        yield
    finally:
        if output:
            sys.stdout.flush()
            if failure := output.failure:
                mend = "What was written is incomplete. Free some space, or send it elsewhere."
                sys.stderr.write(f"Error: cannot write the output ({failure.strerror}). {mend}\n")
                sys.exit(2)


def _redirected(name: str) -> _Destination | None:
    stream = getattr(sys, name)
    if stream is None or stream is not getattr(sys, f"__{name}__") or stream.isatty():
        return None
    destination = _Destination(stream.fileno(), "w", closefd=False)
    # The buffer also finishes a write that took only a part, which Python's unbuffered streams let pass.
    buffer = io.BufferedWriter(destination)
    setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True))
    return destination
