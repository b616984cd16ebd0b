"""The command line. Each module of `commands` is one command, and imports lazily."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from likecase.cli import commands
from likecase.cli.console import complain
from likecase.cli.help import PlainHelpCommand
from likecase.errors import LikecaseError


def build_app() -> typer.Typer:
    """Return the application, with a command for each module of `commands`."""
    app = typer.Typer(
        help="Find the cases in an imaging archive that look like the one in front of you.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # They print local variables, which may be patients' data.
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        name = module.name.replace("_", "-")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=PlainHelpCommand)(command)
    app.callback()(_common_options)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"likecase {version('likecase')}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Declare the options that come before a command. Typer reads this signature."""


def main() -> None:
    """Run the command line. An error that the user can mend is printed, and exits with 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="likecase")
    except (LikecaseError, OSError) as error:
        for line in (f"error: {error}", *getattr(error, "__notes__", ())):
            complain(line)
        sys.exit(2)
