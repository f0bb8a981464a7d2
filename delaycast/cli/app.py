"""The commands, gathered into one tool."""

import keyword
import re
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from delaycast.addresses import public

COMMANDS = (
    "run",
    "predict",
    "traffic",
    "capacity",
    "status",
    "incidents",
    "path",
    "web",
    "report",
    "export",
    "backtest",
    "import",
    "silence",
    "rename",
    "forget",
    "check",
)
_EXAMPLES = ["delaycast predict 127.0.0.1", "delaycast run 127.0.0.1 ::1", "delaycast backtest ping.log"]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """The parser's complaints quote the arguments, and a URL among them may have a login or a query."""
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            error.message = re.sub(r"\w+://\S*[^\s'.)]", lambda url: public(url[0]), error.message)
            raise


def _epilog(examples: list[str]) -> str:
    # A paragraph that begins with a backspace is not re-wrapped.
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"delaycast {version('delaycast')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Measure and forecast network delay and traffic."""


def build(arguments: list[str]) -> typer.Typer:
    """The tool, with only the command that these arguments call if they call one: the others take time to load."""
    called = [name for name in arguments[:1] if name in COMMANDS]
    app = typer.Typer(
        cls=_Commands,
        no_args_is_help=True,
        add_completion=not called,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(epilog=_epilog(_EXAMPLES))(_root)
    for name in called or COMMANDS:
        spelt = f"{name}_" if keyword.iskeyword(name) else name
        module = import_module(f"delaycast.cli.{spelt}")
        app.command(name, epilog=_epilog(module.EXAMPLES))(getattr(module, spelt))
    return app
