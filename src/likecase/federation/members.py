"""The kinds of member that a federation has, and asking them all at once."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

from likecase.archive import Archive
from likecase.errors import ArchiveError, LikecaseError, QueryError
from likecase.federation.answering import Answerer

MemberSpec = str | os.PathLike[str] | tuple[str, str] | Archive
"""A folder, a server's link or its (URL, token), or an open archive."""
AT_ONCE = 8
"""How many searches a member is asked at a time. Others wait their turn."""


class Member(Protocol):
    """An archive that a federation can ask: a folder, a server or a shard."""

    name: str

    def ask(self, operation: str, *arguments: object) -> Future[Any]:
        """Start a method of the member's `Answerer`. It fails with a LikecaseError."""

    def close(self) -> None: ...


class FolderMember:
    """An archive on this machine."""

    def __init__(self, name: str, archive: Archive) -> None:
        self.name, self.answerer = name, Answerer(archive)
        self._threads = ThreadPoolExecutor(AT_ONCE)

    def ask(self, operation: str, *arguments: object) -> Future[Any]:
        return self._threads.submit(getattr(self.answerer, operation), *arguments)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class Poll:
    """Asks members in parallel, for one search. A member that fails is asked no more."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._errors: dict[str, LikecaseError] = {}

    @property
    def unanswered(self) -> dict[str, str]:
        return {name: str(error) for name, error in self._errors.items()}

    def ask(
        self,
        members: Iterable[Member],
        operation: str,
        arguments: Callable[[Member], tuple[object, ...]] = lambda _: (),
    ) -> dict[str, Any]:
        """Return, by name, the answers that come in time."""
        asked = {
            member.name: member.ask(operation, *arguments(member))
            for member in members
            if member.name not in self._errors
        }
        done, _ = wait(asked.values(), self._timeout)
        answers = {}
        for name, future in asked.items():
            if future not in done:
                future.cancel()
                self._errors[name] = too_slow(self._timeout)
            elif isinstance(error := future.exception(), LikecaseError):
                self._errors[name] = error
            else:
                answers[name] = future.result()
        return answers

    def require(self, answers: Mapping[str, Any]) -> None:
        """Raise if members were asked and none answered: a QueryError if they refused it."""
        if answers or not self._errors:
            return
        errors = list(self._errors.values())
        refusals = [error for error in errors if isinstance(error, QueryError)]
        if refusals == errors and len(set(map(str, errors))) == 1:
            raise refusals[0]
        said = "; ".join(f"{name}: {error}" for name, error in self._errors.items())
        raise QueryError(said) if refusals else ArchiveError(said)


def too_slow(timeout: float) -> ArchiveError:
    return ArchiveError(f"it gave no answer in {timeout:g} s")
