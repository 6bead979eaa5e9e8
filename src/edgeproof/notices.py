"""Warnings and reasons: a text for people, with a code for programs."""

from collections.abc import Iterable, Sequence
from typing import Any, Self


class Notice(str):
    """A warning or a reason. Its wording may change between releases, and its `code` does not.

    It is a `str`, so it prints, joins and serialises as its text.
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        notice = super().__new__(cls, text)
        notice.code = code
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        return Notice, (self.code, str(self))

    def about(self, subject: str) -> "Notice":
        """The same notice, saying whom it concerns."""
        return Notice(self.code, f"{subject}: {self}")


def as_json(name: str, notices: Iterable[Notice]) -> dict[str, list[str]]:
    """For the name `warning`: the texts as `warnings`, and their codes in the same order as `warning_codes`."""
    listed = list(notices)
    return {f"{name}s": [str(notice) for notice in listed], f"{name}_codes": [notice.code for notice in listed]}


def abridged(items: Sequence[str], most: int = 6) -> str:
    """The first few, and how many more there are."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
