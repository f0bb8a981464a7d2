"""The commands, gathered into one tool."""

from typing import Annotated

import typer

from delaycast.cli import backtest, check, export, import_, predict, run, status, traffic


def _epilog(examples: list[str]) -> str:
    # A paragraph that begins with a backspace is not re-wrapped.
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"delaycast {version('delaycast')}")
        raise typer.Exit


app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback(epilog=_epilog([predict.EXAMPLES[0], run.EXAMPLES[0], backtest.EXAMPLES[0]]))
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Measure and forecast network delay and traffic."""


for _module in (run, predict, traffic, status, export, backtest, import_, check):
    _name = _module.__name__.rpartition(".")[2]
    app.command(_name.rstrip("_"), epilog=_epilog(_module.EXAMPLES))(getattr(_module, _name))
