from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from likecase.cli.console import complain, plain, print_json, print_table
from likecase.cli.help import PlainHelpCommand
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, JsonOption, open_archive
from likecase.locations import CATALOG_NAME

command = typer.Typer(help="Say who may use the archive's server.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="Behind a proxy, the name that it gives.")]


class RoleChoice(StrEnum):
    READER = "reader"
    EDITOR = "editor"
    ADMIN = "admin"


@command.command("add", cls=PlainHelpCommand)
def add(
    name: NameArgument,
    role: Annotated[
        RoleChoice,
        typer.Option(
            metavar="|".join(RoleChoice),
            help="A reader searches, an editor also labels, and an admin also erases.",
        ),
    ] = RoleChoice.READER,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give an existing user this role and a new token.")
    ] = False,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
) -> None:
    """Add a user, and print their token. It is shown only this once."""
    from likecase.archive import Archive

    is_new = not (archive / CATALOG_NAME).exists()
    with Archive(archive) as opened:
        if is_new:
            complain(f"made a new archive at {opened.path}")
        token = opened.catalog.users.add(name, role.value, replace=replace)
    complain(f"{name} has the role {role}, and this token, which is not shown again:")
    print(token)


@command.command("list", cls=PlainHelpCommand)
def list_users(archive: ArchiveOption = DEFAULT_ARCHIVE, json: JsonOption = False) -> None:
    """List the users and their roles."""
    with open_archive(archive) as opened:
        users = opened.catalog.users.all()
    if json:
        print_json([asdict(user) for user in users])
    elif users:
        print_table(["name", "role"], ([user.name, user.role] for user in users))
    else:
        print("no users; likecase serve prints a link with a token of its own")


@command.command("remove", cls=PlainHelpCommand)
def remove(name: NameArgument, archive: ArchiveOption = DEFAULT_ARCHIVE) -> None:
    """Remove a user. A running server refuses them at once, and their work stays."""
    with open_archive(archive) as opened:
        print(plain(f"removed {opened.catalog.users.remove(name).name}"))
