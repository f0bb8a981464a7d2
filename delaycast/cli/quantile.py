"""The options `--quantile` and `--above`, and how `backtest` scores a quantile."""

from typing import TYPE_CHECKING, Annotated

import typer

from delaycast.cli import terminal
from delaycast.errors import UsageError

if TYPE_CHECKING:
    from delaycast.cli.comparison import Replay

QuantileOption = Annotated[
    str | None,
    typer.Option(metavar="Q", help="Also forecast the value that this share of replies stays under: 0.5 to 0.999."),
]
AboveOption = Annotated[
    str | None,
    typer.Option(metavar="DELAY", help="Also forecast the chance that a reply takes longer than this, such as 100ms."),
]


def percent(share: float, digits: int = 3) -> str:
    """
    >>> percent(0.999), percent(0.01234, 2)
    ('99.9%', '1.2%')
    """
    return f"{100 * share:.{digits}g}%"


def level_to_score(text: str | None, *, hourly: bool) -> float | None:
    from delaycast.query.tails import parse_quantile

    if text is not None and hourly:
        raise UsageError("--quantile scores a bound on the next sample, so it cannot go with --day-ahead or --days")
    return None if text is None else parse_quantile(text)


def score(replay: "Replay", level: float) -> dict[str, float | None] | None:
    from delaycast.forecast.scores import score_quantile

    return score_quantile(replay.actual, replay.forecasts["quantile"], level, time_out=replay.metric.counts_losses)


def print_score(replay: "Replay", level: float) -> None:
    if not (found := score(replay, level)):
        return
    what = "replies" if replay.metric.counts_losses else "samples"
    text = (
        f"The {percent(level, 6)} bound was passed by {percent(found['exceeded'] or 0)} of {found['samples']:,} "
        f"{what}; it aims at {percent(1 - level)}."
    )
    if found["to_tcp"] is not None:
        text += (
            f" Its pinball loss is {found['to_tcp']:.3f} of that of TCP's time-out (RFC 6298, with no floor), "
            f"which was passed by {percent(found['tcp_exceeded'] or 0)}. Lost probes are left out."
        )
    print()
    terminal.say(text)
