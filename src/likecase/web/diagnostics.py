"""What a server writes to standard error. It may end up in a journal, so it names no patient."""

import logging
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

TRUSTED = "likecase", "uvicorn"
"""The packages whose messages are known to quote no URL, path or header."""


class _Discreet(logging.Formatter):
    """Says where something went wrong, and leaves out the values that exceptions quote."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] in TRUSTED:
            line = record.getMessage().strip()
        else:
            place = f"{record.filename}, line {record.lineno}"
            line = f"{record.levelname.lower()} from {record.name}, in {place}"
        _, error, frames = record.exc_info or (None, None, None)
        return f"{line}\n{_without_values(error, frames)}" if error else line


def _without_values(error: BaseException, frames: TracebackType | None) -> str:
    own = f"Traceback:\n{''.join(traceback.format_tb(frames))}{type(error).__name__}"
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    causes = (_without_values(each, each.__traceback__) for each in inner if each)
    return "\nCaused by: ".join([own, *causes])


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Send this process's messages, and the errors that end its threads, through one formatter."""
    handler, own = logging.StreamHandler(), logging.getLogger("likecase")
    handler.setFormatter(_Discreet())
    own.setLevel(logging.INFO)
    logging.root.addHandler(handler)
    usual = threading.excepthook
    threading.excepthook = lambda end: own.error("error: a thread ended", exc_info=end.exc_value)
    try:
        yield
    finally:
        threading.excepthook = usual
        logging.root.removeHandler(handler)
