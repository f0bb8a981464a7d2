"""Settings that may differ by interface and by direction: link speeds and thresholds."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Generic, NamedTuple, TypeVar

from pydantic import PlainValidator

from delaycast.config.values import check_share, parse_share
from delaycast.files import key_name
from delaycast.series import TRAFFIC
from delaycast.units import parse_rate

MAX_RULES = 5_000
T = TypeVar("T")


class Rule(NamedTuple, Generic[T]):
    pattern: str
    direction: str
    value: T


class Threshold(NamedTuple):
    """One of the two is given."""

    share: float = 0
    bps: float = 0

    def on(self, speed: float) -> float:
        """In bit/s. NaN for a share of an unknown speed."""
        return self.bps or self.share * speed


def _speed(value: object) -> float:
    if not isinstance(value, str):
        raise ValueError('a speed needs its unit; write it like "100Mbit/s"')
    return parse_rate(value)


def _threshold(value: object) -> Threshold:
    if isinstance(value, str) and "%" in value:
        return Threshold(share=check_share(parse_share(value)))
    if isinstance(value, str) and any(map(str.isalpha, value)):
        return Threshold(bps=parse_rate(value))
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 1:
        return Threshold(share=float(value))
    raise ValueError('a threshold is a share of the link speed or a rate; write it like "80%" or "80Mbit/s"')


def _directions(parse: Callable[[object], T], pattern: str, given: object) -> list[Rule[T]]:
    if not isinstance(given, dict):
        return [Rule(pattern, direction, parse(given)) for direction in TRAFFIC.directions]
    for key in given:
        if key_name(key) not in TRAFFIC.directions:
            raise ValueError(f'{key!r} is neither in nor out; put a name with a dot in quotes, like "{pattern}.{key}"')
    return [Rule(pattern, key_name(key), parse(value)) for key, value in given.items()]


def _rules(parse: Callable[[object], T], given: object) -> tuple[Rule[T], ...]:
    """From one value, or from a table by direction, by interface, or by interface and then direction."""
    if not isinstance(given, dict):
        return tuple(_directions(parse, "*", given))
    if len(given) > MAX_RULES:
        raise ValueError(f"it may name at most {MAX_RULES:,} interfaces; use globs")
    shared = {key: value for key, value in given.items() if key_name(key) in TRAFFIC.directions}
    rules = []
    # What is for all interfaces gives way to the rest, wherever it is written.
    for pattern in sorted((key for key in given if key not in shared), key=lambda key: key == "*"):
        try:
            rules += _directions(parse, pattern, given[pattern])
        except ValueError as error:
            raise ValueError(f"{pattern!r}: {error}") from None
    return *rules, *_directions(parse, "*", shared)


Speeds = Annotated[tuple[Rule[float], ...], PlainValidator(partial(_rules, _speed))]
Thresholds = Annotated[tuple[Rule[Threshold], ...], PlainValidator(partial(_rules, _threshold))]
