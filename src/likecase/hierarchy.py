"""Classes in three levels (body part, structure, finding), and their codes (Pilevar 2011)."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path

from likecase.errors import QueryError, ReadError

CLASS_FIELD = "class"
"""The field that holds an image's class, as a path such as "head/brain/tumor"."""
LEVELS = 3
_MOST = 99
"""What two digits can count. 00 stands for a level that is not given."""


class Hierarchy:
    """A tree of classes, whose children are numbered from 01 in the order of first mention."""

    def __init__(self, classes: Iterable[str] = ()) -> None:
        self._codes: dict[tuple[str, ...], str] = {(): ""}
        children: dict[tuple[str, ...], int] = {}
        for name in classes:
            path = levels(name)
            if len(path) > LEVELS or not all(path):
                raise QueryError(
                    f"a class is 1 to {LEVELS} names joined by '/', such as head/brain/tumor, "
                    f"but one is {name!r}"
                )
            for depth in range(len(path)):
                parent, node = path[:depth], path[: depth + 1]
                if node not in self._codes:
                    children[parent] = children.get(parent, 0) + 1
                    if children[parent] > _MOST:
                        raise QueryError(
                            f"{name!r} is past the {_MOST} classes that share a parent"
                        )
                    self._codes[node] = f"{self._codes[parent]}{children[parent]:02d}"

    @classmethod
    def parse(cls, text: str) -> "Hierarchy":
        """Read one class a line. Blank lines, and those that start with #, are passed over."""
        lines = (line.strip() for line in text.splitlines())
        return cls(line for line in lines if line and not line.startswith("#"))

    @classmethod
    def load(cls, path: str | Path) -> "Hierarchy":
        """Read a UTF-8 text file in the form that `parse` takes."""
        try:
            hierarchy = cls.parse(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ReadError(path, error.strerror or str(error)) from error
        except UnicodeDecodeError as error:
            raise ReadError(path, "a hierarchy must be UTF-8 text") from error
        except QueryError as error:
            raise ReadError(path, str(error)) from error
        if not any(hierarchy):
            raise ReadError(path, "it names no class")
        return hierarchy

    @classmethod
    @cache
    def starter(cls) -> "Hierarchy":
        """Return the classes that come with likecase."""
        return cls.parse(files("likecase").joinpath("hierarchy.txt").read_text(encoding="utf-8"))

    def __iter__(self) -> Iterator[str]:
        """Yield every class, at every level, in the order of their codes."""
        return ("/".join(path) for path in sorted(self._codes, key=self._codes.__getitem__) if path)

    def __contains__(self, name: str) -> bool:
        return levels(name) in self._codes

    def code(self, name: str) -> str:
        """Return the six-character class code (Figure 4)."""
        if name not in self:
            raise QueryError(f"the hierarchy has no class {name!r}")
        return self._codes[levels(name)].ljust(2 * LEVELS, "0")

    def name(self, code: str) -> str | None:
        """Return the class that has a code, or its first two or four characters."""
        wanted = code.ljust(2 * LEVELS, "0")
        return next((name for name in self if self.code(name) == wanted), None)

    def cf_code(self, name: str | None, components: int) -> str:
        """Return the class code, then the number of components (Figures 5 and 7)."""
        code = self.code(name) if name and name in self else "00" * LEVELS
        return f"{code}{min(components, _MOST):02d}"


def levels(name: str) -> tuple[str, ...]:
    """Return a class's path from the top, in the spelling under which names count as equal."""
    return tuple(level.strip().casefold() for level in name.split("/"))
