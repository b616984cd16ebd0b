"""The people who may use an archive's server, with their roles and the hashes of their tokens.

A token is 192 random bits, so a fast hash is enough. It is hashed twice: a browser's session
holds the first hash and the catalog the second, and neither gives the one before it.
"""

import hmac
import re
import secrets
import time
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, get_args

from likecase.errors import QueryError
from likecase.store.access_log import AccessLog
from likecase.store.database import Database

Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""
USER_NAME = re.compile(r"\w([\w.@+'\\ -]{0,98}[\w.])?")
SESSION = re.compile(r"(?P<proof>[0-9a-f]{64})\.(?P<end>[0-9]{1,12})\.[0-9a-f]{64}")
SESSION_SECONDS = 12 * 3600


@dataclass(frozen=True)
class User:
    """Someone who may sign in."""

    name: str
    role: Role

    def may(self, role: Role) -> bool:
        """Tell whether the user has this role, or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)


class Users:
    """Stores the users. Names ignore ASCII case. Nothing is cached, so a change holds at once."""

    def __init__(self, db: Database, log: AccessLog) -> None:
        self._db, self._log = db, log

    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM users"))

    def all(self) -> list[User]:
        """Return every user, by name."""
        return self._select("1 ORDER BY name")

    def add(self, name: str, role: Role, *, replace: bool = False) -> str:
        """Add a user, and return their token, which cannot be had again.

        With `replace`, a user of that name gets this role and a new token, and keeps their work.
        """
        if not USER_NAME.fullmatch(name):
            raise QueryError(
                f"{name[:100]!r} cannot be a user's name; give up to 100 letters and digits, "
                "with any of . _ @ + ' \\ - or a space between them"
            )
        if role not in ROLES:
            raise QueryError(f"a role is one of {', '.join(ROLES)}, but got {role}")
        token = secrets.token_hex(24)
        with self._db.write():
            if (held := self.named(name)) and not replace:
                raise QueryError(f"{held.name} is a user already; --replace gives them a new token")
            name = held.name if held else name
            self._db.execute(
                "REPLACE INTO users VALUES (?, ?, ?, ?)",
                *(name, role, _hash(_hash(token)), secrets.token_bytes(32)),
            )
            verb = "replace" if held else "add"
            self._log.record("change", f"{verb} user", detail=f"{name} as {role}")
        return token

    def remove(self, name: str) -> User:
        """End a user's token and sessions. Their edits, collections and entries in the log stay."""
        with self._db.write():
            if (user := self.named(name)) is None:
                raise QueryError(f"there is no user {name[:100]!r} in this archive")
            self._db.execute("DELETE FROM users WHERE name = ?", user.name)
            self._log.record("change", "remove user", detail=user.name)
        return user

    def named(self, name: str) -> User | None:
        return self._first("name = ?", name) if USER_NAME.fullmatch(name) else None

    def with_token(self, token: str) -> User | None:
        return self._first("token_hash = ?", _hash(_hash(token)))

    def new_session(self, token: str) -> str | None:
        """Return what a browser keeps in place of a valid token. It outlasts a restart."""
        found = self._session(_hash(token), int(time.time()) + SESSION_SECONDS)
        return found[1] if found else None

    def with_session(self, session: str) -> User | None:
        """Return whose session this is, unless it has ended or its token has been revoked."""
        if not (parts := SESSION.fullmatch(session)) or int(parts["end"]) < time.time():
            return None
        found = self._session(parts["proof"], int(parts["end"]))
        return found[0] if found and hmac.compare_digest(found[1], session) else None

    def _session(self, proof: str, end: int) -> tuple[User, str] | None:
        sql = "SELECT name, role, session_key FROM users WHERE token_hash = ?"
        for name, role, key in self._db.execute(sql, _hash(proof)).fetchall():
            claim = f"{proof}.{end}"
            return User(name, role), f"{claim}.{hmac.new(key, claim.encode(), sha256).hexdigest()}"
        return None

    def _first(self, condition: str, value: str) -> User | None:
        return next(iter(self._select(condition, value)), None)

    def _select(self, condition: str, *values: object) -> list[User]:
        rows = self._db.execute(f"SELECT name, role FROM users WHERE {condition}", *values)
        return [User(*row) for row in rows]


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
