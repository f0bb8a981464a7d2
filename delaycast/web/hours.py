"""/forecast for hours and days, which unlike the other answers has to read the store."""

import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from delaycast.errors import DelaycastError, UsageError
from delaycast.forecast.distribution import Tails
from delaycast.query.day_ahead import Coming, Question
from delaycast.query.hour_documents import document
from delaycast.query.reach import horizon_seconds, needs_hours
from delaycast.series import LONGEST_DAYS, Series

_AT_ONCE = 2
"""Of the server's four threads, so that /healthz and /metrics always have the others."""


def question(series: Series, query: Mapping[str, str], tails: Tails) -> Question | None:
    """None if the request is for the next samples."""
    horizon = query.get("horizon") or None
    if sum(name in query for name in ("day_ahead", "days")) + bool(horizon) > 1:
        raise UsageError("give only one of horizon, day_ahead and days")
    if query.get("day_ahead", "") not in ("", "1", "true"):
        raise UsageError("write day_ahead=1, or leave it out")
    if (days := query.get("days", "1")) not in map(str, range(1, LONGEST_DAYS + 1)):
        raise UsageError(f"days must be a whole number from 1 to {LONGEST_DAYS}")
    if not ("day_ahead" in query or "days" in query or needs_hours(horizon, series.interval)):
        return None
    if not series.metric.counts_losses and tails.asked:
        raise UsageError("for an interface, quantile and above go only with the next samples, not with hours and days")
    return Question(24 * int(days), horizon_seconds(horizon), tails)


class Hours:
    def __init__(self, forecast: Callable[[Series, Question], Coming | None]) -> None:
        self._forecast = forecast
        self._admitted, self._working = threading.Semaphore(_AT_ONCE), threading.Lock()

    def answer(self, series: Series, asked: Question) -> tuple[HTTPStatus, dict[str, Any]]:
        """One is worked out at a time."""
        if not self._admitted.acquire(blocking=False):
            why = f"only {_AT_ONCE} forecasts of hours can be asked for at once; ask again"
            return HTTPStatus.TOO_MANY_REQUESTS, {"error": why}
        try:
            with self._working:
                found = self._forecast(series, asked)
                if not found:
                    return HTTPStatus.NOT_FOUND, {"error": f"{series.title} has no history yet"}
                return HTTPStatus.OK, document(found)
        except DelaycastError as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, {"error": str(error)}
        finally:
            self._admitted.release()
