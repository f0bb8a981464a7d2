"""Whether a horizon is answered sample by sample, or by the hour."""

from delaycast.errors import UsageError
from delaycast.records import HORIZONS
from delaycast.series import LONGEST_DAYS
from delaycast.units import parse_duration

SLOWEST_LIVE = 1.0
"""What no daemon watches is measured on the spot, at most this many seconds apart."""


def horizon_seconds(horizon: str | None) -> float | None:
    if horizon is None:
        return None
    try:
        seconds = parse_duration(horizon)
    except ValueError as error:
        raise UsageError(f"horizon: {error}") from None
    if not 0 < seconds <= LONGEST_DAYS * 86400:
        raise UsageError(f"the horizon must be above 0 and at most {LONGEST_DAYS} days")
    return seconds


def needs_hours(horizon: str | None, interval: float | None) -> bool:
    """`interval` is that of the daemon's samples, if it has any.

    >>> needs_hours("10m", 1), needs_hours("11m", 1), needs_hours("8h", 60), needs_hours("8h", None)
    (False, True, False, True)
    """
    return (horizon_seconds(horizon) or 0) / (interval or SLOWEST_LIVE) - 1e-9 > HORIZONS[-1]
