"""The workspace's folder, as commands name it."""

import os
import re
import shlex
from pathlib import Path

DEFAULT_HOME = Path(".edgeproof")


def usual_home() -> Path:
    """The one that commands use when they are given none."""
    return Path(os.environ.get("EDGEPROOF_HOME") or DEFAULT_HOME)


def is_usual_home(home: Path | str) -> bool:
    """Whether a command that is printed for pasting can leave out `--home`."""
    return Path(home) == usual_home()


def command_line(home: Path, *words: object) -> str:
    """A command that can be pasted as it is, whichever workspace it is about."""
    return shlex.join(["edgeproof", *map(str, words)]) + home_flag(home)


def with_home(text: str, home: Path) -> str:
    """Does the same for each command that `text` has in backticks."""
    return re.sub(r"`(edgeproof (?:(?!--home|--help)[^`])+)`", lambda found: f"`{found[1]}{home_flag(home)}`", text)


def home_flag(home: Path) -> str:
    return "" if is_usual_home(home) else f" --home {shlex.quote(str(home))}"
