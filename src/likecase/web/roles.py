"""The role that a route needs: `dependencies=READER`, on the route or on its whole router.

Where both state one, the higher holds. The schema lists it as the operation's security scope.
"""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Security
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from likecase.store.users import Role, User


async def _user(request: Request) -> User:
    user: User = request.state.user
    return user


SignedIn = Annotated[User, Depends(_user)]


class _Needs(HTTPBearer):
    """Refuses a user below a role. The guard has checked the token already."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="token")
        self._role = role

    async def __call__(self, request: HTTPConnection) -> None:
        user, state = request.state.user, request.app.state.likecase
        if self._role != "reader" and state.settings.read_only:
            raise HTTPException(403, "this server is read-only")
        if not user.may(self._role):
            raise HTTPException(
                403, f"this needs the role {self._role}, and {user.name} has the role {user.role}"
            )


READER = [Security(_Needs("reader"), scopes=["reader"])]
"""Searches and views."""
EDITOR = [Security(_Needs("editor"), scopes=["editor"])]
"""Changes labels, regions and collections. A read-only server refuses it."""
ADMIN = [Security(_Needs("admin"), scopes=["admin"])]
"""Erases, exports or adds to the archive as a whole. A read-only server refuses it."""


def refuse_routes_without_a_role(schema: dict[str, Any]) -> None:
    """Keep a server from starting with a route that anyone who is signed in could use."""
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            if "security" not in operation:
                raise TypeError(f"{method.upper()} {path} states no role; see web/roles.py")
