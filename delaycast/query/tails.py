"""Reading `quantile` and `above` as people type them, alike on the command line and over HTTP."""

from contextlib import suppress

from delaycast.errors import UsageError
from delaycast.forecast.distribution import Tails, check_quantile
from delaycast.series import Metric
from delaycast.units import parse_duration, parse_rate


def parse_tails(metric: Metric, quantile: str | None, above: str | None) -> Tails:
    level = None if quantile is None else parse_quantile(quantile)
    try:
        return Tails(level, None if above is None else (_parse_delay if metric.unit == "ms" else parse_rate)(above))
    except ValueError as error:
        raise UsageError(f"above: {error}") from None


def parse_quantile(text: str) -> float:
    """
    >>> parse_quantile("0.99"), parse_quantile("99.9%")
    (0.99, 0.999)
    """
    try:
        level = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        raise UsageError(f"quantile: {text!r} is not a number; write it like 0.99") from None
    try:
        check_quantile(level)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return level


def _parse_delay(text: str) -> float:
    """In ms. A bare number is refused, since it means seconds in a horizon and would be typed here for ms.

    >>> _parse_delay("0.1s"), _parse_delay("250 us")
    (100.0, 0.25)
    """
    spelt = text.strip()
    with suppress(ValueError):
        if spelt.endswith(("us", "µs", "μs")):
            return round(parse_duration(spelt[:-2] + "ms"), 6)
        if spelt[-1:].isalpha():
            return round(1000 * parse_duration(spelt), 6)
    raise ValueError(f"{text!r} is not a delay; write it with its unit, like 100ms or 1.5s")
