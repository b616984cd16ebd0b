"""The decoding process: jobs come on standard input, and messages leave on standard output."""

import os
import pickle
import signal
import sys
from queue import SimpleQueue
from threading import Thread

from likecase.workers.jobs import Job
from likecase.workers.reading import read_job


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends this.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keeps what a codec prints out of the answers.
    jobs: SimpleQueue[Job] = SimpleQueue()
    Thread(target=_listen, args=[jobs], daemon=True).start()
    while True:
        for message in read_job(jobs.get()):
            pickle.dump(message, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _listen(jobs: SimpleQueue[Job]) -> None:
    """The pipe closes when the parent ends, however it ends, and even a stuck job ends then."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
