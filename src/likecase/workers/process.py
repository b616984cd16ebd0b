"""A worker process: tasks come on standard input, and their answers leave on standard output."""

import os
import pickle
import signal
import sys
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

import likecase.io.reader  # noqa: F401 - every task needs it, so an idle process gets ready.


def main() -> None:
    """Run tasks one by one, until standard input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends this.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keeps what a codec prints out of the answers.
    tasks: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_listen, args=[tasks], daemon=True).start()
    while True:
        _run(answers, *tasks.get())


def _run(answers: IO[bytes], task: Any, arguments: tuple[object, ...]) -> None:
    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    try:
        for item in task(*arguments):
            send("item", item)
    except Exception as error:
        send("end", error)
    else:
        send("end", None)


def _listen(tasks: SimpleQueue[Any]) -> None:
    """Queue tasks until the pipe closes, as it does however the parent ends. Then end at once."""
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
