"""The command line. Each module of `commands` is one command, and imports lazily."""

import io
import pkgutil
import sys
from importlib import import_module

import typer

from likecase.cli import commands
from likecase.cli.console import complain
from likecase.errors import LikecaseError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Find the cases in an imaging archive that look like the one in front of you.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # They print local variables, which may be patients' data.
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="likecase")
    except (LikecaseError, OSError) as error:
        complain(f"error: {error}")
        sys.exit(2)
