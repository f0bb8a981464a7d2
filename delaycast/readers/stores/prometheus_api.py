"""Prometheus's HTTP API, a page at a time. Times here are Unix milliseconds, and a range excludes its end."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import urllib3

from delaycast.readers.reading import Reading
from delaycast.readers.stores.results import Labels, Page
from delaycast.readers.stores.server import (
    CONNECT_SECONDS,
    MOST_BYTES,
    READ_SECONDS,
    OverloadError,
    Parameters,
    Request,
    Server,
)

MINUTE, DAY, WEEK = 60_000, 86_400_000, 604_800_000
_MOST_STEPS = 10_000
"""Prometheus refuses more than 11,000."""

Result = list[tuple[Labels, Page]]


class Steps(NamedTuple):
    start: int
    end: int
    step: int = 1
    lag: int = 0
    """The value for each step is the query's this much later."""


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"


class Api(Server):
    product, token_scheme = "Prometheus", "Bearer"

    def __init__(self, request: Request, reading: Reading) -> None:
        super().__init__(request, reading)
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=READ_SECONDS)
        self.pool = urllib3.PoolManager(ca_certs=request.ca_file and str(request.ca_file), timeout=timeout)
        # Some servers with this API take a start of 0 for none, and then look only at the last day.
        self.since, self.until = max(-(-request.since // 1000), MINUTE), -(-request.until // 1000)

    def series(self, selectors: Sequence[str], start: int, end: int, *more: tuple[str, str]) -> list[Labels]:
        span = ("start", _seconds(start)), ("end", _seconds(end - 1))
        with self._answer("/api/v1/series", [*(("match[]", one) for one in selectors), *span, *more]) as body:
            return [dict(labels) for labels in self._data(body.read(MOST_BYTES))]

    def extent(self, selectors: Sequence[str]) -> Steps | None:
        """From about the first sample to about the last, found in the index by bisection."""
        if not self._holds(selectors, self.since, self.until):
            return None
        start = self._first(selectors, self.since, self.until)
        minutes = range(start + MINUTE, self.until, MINUTE)
        last = bisect_left(minutes, True, key=lambda time: not self._holds(selectors, time, self.until))
        return Steps(start, min(start + (last + 1) * MINUTE, self.until))

    def samples(self, selector: str, span: Steps, share: float = 0) -> Result:
        """Those that were stored. `share` is how much of the whole read this is."""
        return self._paged(partial(self._stored, selector), [selector], span, WEEK, share)

    def evaluated(self, query: str, selectors: Sequence[str], steps: Steps, share: float) -> Result:
        size = steps.step * min(max(WEEK // steps.step, 1), _MOST_STEPS)
        return self._paged(partial(self.at_steps, query), selectors, steps, size, share)

    def at_steps(self, query: str, steps: Steps) -> Result:
        """In a single request."""
        start, end, step, lag = steps
        span = ("start", _seconds(start + lag)), ("end", _seconds(end - 1 + lag)), ("step", f"{step}ms")
        return self._matrix("query_range", [("query", query), *span], lag)

    def _stored(self, selector: str, span: Steps) -> Result:
        query = f"{selector}[{span.end - span.start}ms]"
        return self._matrix("query", [("query", query), ("time", _seconds(span.end - 1))], 0)

    def _paged(
        self, fetch: Callable[[Steps], Result], selectors: Sequence[str], steps: Steps, size: int, share: float
    ) -> Result:
        """Pages are a whole number of steps long. They shrink to what the server allows, and leap over gaps."""
        (start, end, step, _), count, pages = steps, 0, defaultdict(list)
        while start < end:
            stop = min(start + size, end)
            try:
                result = fetch(steps._replace(start=start, end=stop))
            except OverloadError:
                if stop - start <= max(step, MINUTE):
                    raise
                size = max((stop - start) // step // 2, 1) * step
                continue
            for labels, (times, values) in result:
                # Before version 3, a range also has the sample at its start.
                kept = (times >= start * 1000) & np.isfinite(values)
                pages[tuple(labels.items())].append(Page(times[kept], values[kept]))
                count += len(times)
            self.reading.check_count(count, "samples")
            if not result and stop < end and not self._holds(selectors, stop, stop + size):
                stop += (self._first(selectors, stop, end) - stop) // step * step
            self.request.advance(share * (stop - start) / (end - steps.start))
            start = stop
        return [(dict(labels), Page.of(own)) for labels, own in pages.items()]

    def _first(self, selectors: Sequence[str], start: int, end: int) -> int:
        minutes = range(start + MINUTE, end, MINUTE)
        return start + MINUTE * bisect_left(minutes, True, key=lambda time: self._holds(selectors, start, time))

    def _holds(self, selectors: Sequence[str], start: int, end: int) -> bool:
        return bool(self.series(selectors, start, end, ("limit", "1")))

    def _matrix(self, endpoint: str, parameters: Parameters, lag: int) -> Result:
        result: Result = []
        with self._answer(f"/api/v1/{endpoint}", parameters) as body:
            for series in self._data(body.read(MOST_BYTES))["result"]:
                seconds, values = np.fromiter(map(float, chain.from_iterable(series["values"])), float).reshape(-1, 2).T
                times = (np.rint(seconds * 1000).astype(np.int64) - lag) * 1000
                result.append((dict(sorted(series["metric"].items())), Page(times, values)))
        return result

    def _data(self, body: bytes) -> Any:
        answer = json.loads(self._within_limit(body))
        if answer["status"] != "success":
            raise self._failure(answer["error"])
        # A remark on the query, or on our own limit, is harmless. Any other tells of a store that did not answer.
        missing = [one for one in answer.get("warnings") or [] if not one.startswith(("PromQL", "results truncated"))]
        if missing or answer.get("isPartial"):
            raise self._failure(f"the answer is partial. {' '.join(missing)}")
        return answer["data"]

    def _get(self, path: str, parameters: Parameters, headers: dict[str, str]) -> Any:
        url = self.request.url + path
        return self.pool.request("GET", url, fields=parameters, headers=headers, retries=False, preload_content=False)
