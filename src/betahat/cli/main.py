"""The `betahat` program: its commands, and how errors and warnings reach the user."""

import inspect
import io
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from betahat.cli import commands
from betahat.cli.cluster import connections
from betahat.errors import BetahatError, BetahatWarning
from betahat.version import __version__

USER_ERROR = 2
_OPTION_IN_PYTHON = re.compile(
    r"\b(sheet|header_row|separator|decimal|encoding|missing|weights|se|cluster|time|event|firth|cre"
    r"|dates|enter|leave|folds|group|leave_out|keep)=(?!=)"
)


def _with_groups_spread(run: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options that several commands share."""
    own = inspect.signature(run).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(run)
    def command(**given: Any) -> None:
        built = {
            name: groups[name](**{key: given.pop(key) for key in keys})
            for name, keys in fields.items()
        }
        run(**built, **given)

    spread = [
        each
        for name, one in own.items()
        for each in (fields[name].values() if name in fields else [one])
    ]
    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in spread]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _show_version(asked: bool) -> None:
    if asked:
        print(f"betahat {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Regression that explains and predicts.

    Try: betahat fit sales.csv "Sales ~ TV + Radio"
    """


def build_app() -> typer.Typer:
    app = typer.Typer(callback=_program, no_args_is_help=True, pretty_exceptions_enable=False)
    for module in pkgutil.iter_modules(commands.__path__):
        run = import_module(f"{commands.__name__}.{module.name}").run
        app.command(module.name)(_with_groups_spread(run))
    return app


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with connections, warnings.catch_warnings():
            warnings.simplefilter("default", BetahatWarning)
            warnings.showwarning = _show_warning
            build_app()(arguments, prog_name="betahat")
    except BetahatError as error:
        print(f"Error: {error}", file=sys.stderr)
        if options := dict.fromkeys(_OPTION_IN_PYTHON.findall(str(error))):
            spelled = ", ".join(f"{name}= is --{name.replace('_', '-')}" for name in options)
            print(f"On the command line, {spelled}.", file=sys.stderr)
        sys.exit(USER_ERROR)
