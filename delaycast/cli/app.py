"""The commands, gathered into one tool."""

from importlib import import_module
from typing import Annotated

import typer

_COMMANDS = ("backtest",)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _root(version: Annotated[bool, typer.Option("--version")] = False) -> None:
    """Measure and forecast network delay and traffic."""


for _name in _COMMANDS:
    _module = import_module(f"delaycast.cli.{_name}")
    app.command(_name)(getattr(_module, _name))
