"""The people who may use an archive's server."""

from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""


@dataclass(frozen=True)
class User:
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        """Tell whether the user has this role, or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)
