"""A freqtrade callback may be due in the middle of a candle, so the kernel calls Python and waits where it is."""

import ctypes
from collections.abc import Callable, Generator

from edgeproof.execution.kernel.records import BotRow

_FUNCTION = ctypes.CFUNCTYPE(None)


def call(address: int) -> None:
    _FUNCTION(address)()


class Answerer:
    """Calls `answer` for each of the kernel's questions.

    An exception cannot pass through compiled code. After one the kernel asks nothing more, and `check` raises it.
    """

    def __init__(self, bot: BotRow, answer: Callable[[], None]) -> None:
        self._error: BaseException | None = None
        # A generator resumes inside its `try`, so even Ctrl-C on the way in is caught.
        serving = self._serve(bot, answer)
        next(serving)
        self._function = _FUNCTION(serving.__next__)
        bot.answerer = ctypes.cast(self._function, ctypes.c_void_p).value or 0

    def _serve(self, bot: BotRow, answer: Callable[[], None]) -> Generator[None]:
        try:
            while True:
                yield
                answer()
        except GeneratorExit:
            raise
        except BaseException as error:
            self._error, bot.questions = error, 0
        yield

    def check(self) -> None:
        if self._error:
            raise self._error
