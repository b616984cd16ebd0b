"""The role that a route needs: `dependencies=READER`, on the route or on its whole router.

Where both state one, the higher holds. The schema lists it as the operation's security scope.
"""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Security
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute, iter_route_contexts
from fastapi.security import HTTPBearer

from likecase.store.conflicts import last_seen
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
        request.state.needs = self._role
        if self._role != "reader" and state.settings.read_only:
            raise HTTPException(403, "this server is read-only")
        if not user.may(self._role):
            raise HTTPException(
                403, f"this needs the role {self._role}, and {user.name} has the role {user.role}"
            )


async def _replacing(
    replace: Annotated[
        int,
        Query(ge=0, lt=2**53, description="The `edit` of a 409, to replace that person's work."),
    ] = 0,
) -> AsyncIterator[None]:
    token = last_seen.set(replace)
    try:
        yield
    finally:
        last_seen.reset(token)


READER = [Security(_Needs("reader"), scopes=["reader"])]
"""Searches and views."""
EDITOR = [Security(_Needs("editor"), scopes=["editor"]), Depends(_replacing)]
"""Changes labels, regions and collections, but nobody else's unasked. Refused if read-only."""
ADMIN = [Security(_Needs("admin"), scopes=["admin"])]
"""Erases, exports or adds to the archive as a whole. A read-only server refuses it."""


def refuse_routes_without_a_role(app: FastAPI) -> None:
    """Keep a server from starting with a route that anyone who is signed in could use."""
    for each in iter_route_contexts(app.routes):
        if isinstance(each.original_route, APIRoute) and not each.include_in_schema:
            raise TypeError(f"{each.path} is not in the schema, so its role cannot be checked")
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            if "security" not in operation:
                raise TypeError(f"{method.upper()} {path} states no role; see web/roles.py")
