"""A request's parameters. Whatever is unknown, repeated or out of range is refused."""

from collections.abc import Collection
from datetime import UTC, tzinfo
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from delaycast.errors import DelaycastError, UsageError
from delaycast.forecast.distribution import Tails
from delaycast.moments import parse_range
from delaycast.query.day_ahead import Question
from delaycast.query.reach import horizon_seconds, needs_hours
from delaycast.records import DAY
from delaycast.series import LONGEST_DAYS, Series

FORECAST = ("target", "direction", "horizon", "day_ahead", "days", "quantile", "above")
LONGEST_RANGE_DAYS = 400
MOST_IDS = 100


class NotFoundError(DelaycastError):
    """There is nothing of that name."""


class Parameters(dict[str, str]):
    def __init__(self, query: str, known: Collection[str]) -> None:
        for name, value in parse_qsl(query, keep_blank_values=True):
            if name not in known:
                choice = f"choose from {', '.join(known)}" if known else "this path takes none"
                raise UsageError(f"{name!r} is not a parameter; {choice}")
            if name in self:
                raise UsageError(f"{name} is given twice")
            self[name] = value

    def __missing__(self, name: str) -> str:
        raise UsageError(f"say which, as in ?{name}={'1,2' if name == 'ids' else 'NAME'}")

    def flag(self, name: str) -> bool:
        if self.get(name, "") not in ("", "1", "true"):
            raise UsageError(f"write {name}=1, or leave it out")
        return name in self

    def number(self, name: str, default: int, least: int, most: int) -> int:
        text = self.get(name, str(default))
        if not (_is_number(text) and least <= int(text) <= most):
            raise UsageError(f"{name} must be a whole number from {least:,} to {most:,}")
        return int(text)

    def ids(self) -> list[int]:
        texts = self["ids"].split(",")
        if len(texts) > MOST_IDS or not all(map(_is_number, texts)):
            raise UsageError(f"ids must be from 1 to {MOST_IDS} numbers, with commas between them")
        return list(map(int, texts))

    def range(self, default: str) -> tuple[int, int]:
        since, until = parse_range(self.get("since", default), self.get("until"), UTC, dashes="")
        # The extra day lets a range run from a midnight.
        if until - since > (LONGEST_RANGE_DAYS + 1) * DAY:
            raise UsageError(f"a range is at most {LONGEST_RANGE_DAYS} days long")
        return since, until

    def zone(self) -> tzinfo | None:
        try:
            return ZoneInfo(self["timezone"]) if "timezone" in self else None
        except (KeyError, ValueError, OSError):
            raise UsageError(f"{self['timezone']!r} is not a time zone; write it like Europe/Berlin") from None

    def question(self, series: Series, tails: Tails) -> Question | None:
        """What is asked of the coming hours, or None if it is the next samples that are asked for."""
        horizon = self.get("horizon") or None
        if sum(name in self for name in ("day_ahead", "days")) + bool(horizon) > 1:
            raise UsageError("give only one of horizon, day_ahead and days")
        days = self.number("days", 1, 1, LONGEST_DAYS)
        if not (self.flag("day_ahead") or "days" in self or needs_hours(horizon, series.interval)):
            return None
        if not series.metric.counts_losses and tails.asked:
            raise UsageError(
                "for an interface, quantile and above go only with the next samples, not with hours and days"
            )
        return Question(24 * days, horizon_seconds(horizon), tails)


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= 10
