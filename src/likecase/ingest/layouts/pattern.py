"""Fields from the names in a path, by a pattern such as {split}/{label}/*."""

import re
from collections.abc import Collection, Sequence

from likecase.errors import QueryError
from likecase.ingest.layouts.folder import SPLIT
from likecase.io.cells import typed_field
from likecase.records import Fields, plain_name
from likecase.store.fields import field_name

TOKEN = re.compile(r"(\{[^{}/]*\}|\*\*/|\*+)")
WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*?"}
MOST_CLASSES = 50
EXAMPLE = 'such as "{split}/{label}/*"'


class Pattern:
    """A compiled pattern. It matches from a path's start, so a folder covers all below it."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise QueryError(f"a pattern must be text, {EXAMPLE}, not {type(text).__name__}")
        self.text = text
        parts = TOKEN.split(text.replace("\\", "/").removeprefix("./").rstrip("/"))
        self._names = [field_name(plain_name(part[1:-1])) for part in parts[1::2] if part[0] == "{"]
        if not self._names or any(set(part) & set("{}") for part in parts[::2]):
            raise QueryError(f"a pattern needs names in braces, {EXAMPLE}, but is {text!r}")
        if len(set(self._names)) < len(self._names):
            raise QueryError(f"the pattern {text!r} has a name twice; write * for one of them")
        parts[::2] = map(re.escape, parts[::2])
        parts[1::2] = (
            "([^/]+?)" if part[0] == "{" else WILDCARDS.get(part, WILDCARDS["*"])
            for part in parts[1::2]
        )
        self._expression = re.compile("".join(parts) + r"(?:/|\Z)")

    def fields(self, names: Sequence[str]) -> Fields | None:
        """Return the fields in a path, given as its names; None if it does not fit."""
        if not (found := self._expression.match("/".join(names))):
            return None
        texts = (text.encode(errors="replace").decode() for text in found.groups())
        return {
            name: typed_field(name, text) for name, text in zip(self._names, texts, strict=True)
        }


def class_pattern(folders: Collection[tuple[str, ...]]) -> str | None:
    """Return the pattern for folders of images that look like classes or splits, if they do."""
    if len(folders) < 2 or not all(folders):
        return None
    parts = []
    for level in map(set, zip(*folders, strict=False)):
        if len(level) == 1:
            parts.append(name if re.fullmatch(r"[\w .-]+", name := level.pop()) else "*")
        elif "{split}" not in parts and all(map(SPLIT.search, level)):
            parts.append("{split}")
        elif "{label}" not in parts and len(level) <= MOST_CLASSES and not _are_numbered(level):
            parts.append("{label}")
        else:
            break
    return "/".join([*parts, "*"]) if {"{split}", "{label}"} & set(parts) else None


def _are_numbered(names: Collection[str]) -> bool:
    """Tell the folders of patients or series, such as case_012, from grades such as 0 to 4."""
    return all(re.search(r"[0-9]{2}|(?i:patient|case|sub|series).?[0-9]", name) for name in names)
