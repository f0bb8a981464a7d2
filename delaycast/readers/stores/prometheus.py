"""History from Prometheus. Times here are Unix milliseconds, as its own are.

A selector is read as the samples that were stored. Any other query has to be evaluated at steps, where Prometheus
repeats a sample for five minutes; so the step is the query's window, or else steps with no new sample are left out.
"""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import urllib3

from delaycast.readers.reading import Reading
from delaycast.readers.recording import Recording
from delaycast.readers.stores.promql import Query, selector
from delaycast.readers.stores.results import NAME, Labels, Page, Quantity, choose, nothing_found
from delaycast.readers.stores.server import (
    CONNECT_SECONDS,
    MOST_BYTES,
    READ_SECONDS,
    OverloadError,
    Parameters,
    Request,
    Server,
)

_MINUTE, _DAY, _WEEK = 60_000, 86_400_000, 604_800_000
_MOST_STEPS = 10_000
_GLANCE_STEPS = 200
_LOSSES = {
    "probe_duration_seconds": ("probe_success", 0),
    "probe_icmp_duration_seconds": ("probe_success", 0),
    "probe_http_duration_seconds": ("probe_success", 0),
    "probe_dns_duration_seconds": ("probe_success", 0),
    "ping_average_response_ms": ("ping_percent_packet_loss", 100),
    "ping_minimum_response_ms": ("ping_percent_packet_loss", 100),
    "ping_maximum_response_ms": ("ping_percent_packet_loss", 100),
    "delaycast_delay_seconds": ("delaycast_delay_up", None),
}
"""For a delay, the metric that tells of losses and its value at one. None is any value, where the delay is absent."""
_SAMPLED_AT = {
    "delaycast_delay_seconds": "delaycast_delay_sample_timestamp_seconds",
    "delaycast_traffic_bytes_per_second": "delaycast_traffic_sample_timestamp_seconds",
}
"""Scrapes that come faster than the samples repeat them, and these tell which do."""

_Result = list[tuple[Labels, Page]]


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"


def _between(page: Page, start: int, end: int) -> Page:
    kept = (page.times >= start * 1000) & (page.times < end * 1000) & np.isfinite(page.values)
    return Page(page.times[kept], page.values[kept])


class Prometheus(Server):
    product, token_scheme = "Prometheus", "Bearer"

    def __init__(self, request: Request, reading: Reading) -> None:
        super().__init__(request, reading)
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=READ_SECONDS)
        self._pool = urllib3.PoolManager(ca_certs=request.ca_file and str(request.ca_file), timeout=timeout)
        self._since, self._until = -(-request.since // 1000), -(-request.until // 1000)

    def read(self) -> Recording:
        query = Query(self.request.query)
        with self._pool:
            return self._evaluated(query) if query.factor is None else self._stored(query, query.factor)

    def _stored(self, query: Query, factor: float) -> Recording:
        found = self._series(query.selectors, self._since, self._until)
        if not (chosen := choose(found, self.reading)):
            raise nothing_found(self.reading)
        named = query.name if query.selectors[0][0] != "{" else f"{chosen[0].get(NAME, '')} {query.name}".strip()
        quantity, pages = Quantity(named, None, self.reading), list[Page]()
        for labels in chosen:
            pages += self._samples(labels, 1 / len(chosen))
            self.reading.check_count(sum(len(page.times) for page in pages), "samples")
        pages = [Page(times, values * factor) for times, values in pages]
        return quantity.recording(pages, chosen[0] if len(chosen) == 1 else {}, self.product)

    def _samples(self, labels: Labels, share: float) -> list[Page]:
        """One series, with the losses and without the repeats that the metrics beside it tell of."""

        def beside(name: str) -> Labels:
            return {key: value for key, value in labels.items() if key != "phase"} | {NAME: name}

        teller, lost_at = _LOSSES.get(labels.get(NAME, ""), (None, None))
        selectors = [selector(labels), selector(beside(teller))] if teller else [selector(labels)]
        if not (extent := self._extent(selectors)):
            return []
        with suppress(OverloadError):
            weeks = extent[0] + _WEEK - 1, extent[1] + _WEEK, _WEEK
            counts = self._range(f"count_over_time({selectors[0]}[1w])", *weeks)
            self.reading.check_count(max((page.values.sum() for _, page in counts), default=0), "samples")

        def whole(wanted: Labels, share: float) -> Page:
            pages = self._pages(partial(self._raw, selector(wanted)), [selector(wanted)], *extent, _WEEK, 1, share)
            # The selector also matches series that have more labels.
            return Page.of([page for own, page in pages if own == wanted])

        times, values = whole(labels, share / len(selectors))
        if teller:
            told = whole(beside(teller), share / 2)
            if not len(told.times):
                self.reading.note(f"There is no {teller} beside it, so losses are not known.")
            lost = told.times[~np.isin(told.times, times) if lost_at is None else told.values == lost_at]
            replied = ~np.isin(times, lost)
            times, values = Page.of([Page(times[replied], values[replied]), Page(lost, np.full(len(lost), np.nan))])
        order = np.argsort(times, kind="stable")
        if clock := _SAMPLED_AT.get(labels.get(NAME, "")):
            stamps = whole(beside(clock), 0)
            order = order[~np.isin(times[order], stamps.times[1:][np.diff(stamps.values) == 0])]
        return [Page(times[order], values[order])]

    def _evaluated(self, query: Query) -> Recording:
        reading, window = self.reading, query.window
        if not (extent := self._extent(query.selectors)):
            raise nothing_found(reading)
        # With the window as the step, an increase is a rate for each step.
        name = query.name.replace("increase(", "rate(")
        quantity = Quantity(name, window, reading, window if window and name != query.name else 1.0)
        glimpsed = self._glance(query, *extent)
        chosen = choose(glimpsed, reading)
        keys = {key for labels in glimpsed for key in labels}
        labels = {key: chosen[0].get(key, "") for key in keys} if len(chosen) == 1 < len(glimpsed) else {}
        query = query.narrowed(labels)
        if window:
            text, step, phase = query.text, max(round(window * 1000), 1), 0
            lag, start, end = step, extent[0] - step + 1, min(extent[1], self._until - step + 1)
        else:
            step, phase = self._scrapes(query.selectors[0], extent[1])
            lag, (start, end) = min(step // 2, _MINUTE), extent
            shared = "" if query.mixes_series else ",".join(filter(str.isidentifier, keys - {NAME}))
            text = f"({query.text}) and on({shared}) count_over_time({query.selectors[0]}[{max(step - 1, 1)}ms])"
        start = max(start, self._since)
        start += (phase - start) % step
        reading.check_count((end - start) / step, "steps")

        def fetch(start: int, end: int) -> _Result:
            result = self._range(text, start + lag, end + lag, step)
            return [(own, Page(times - lag * 1000, values)) for own, (times, values) in result]

        size, pages = step * min(max(_WEEK // step, 1), _MOST_STEPS), defaultdict(list)
        for own, page in self._pages(fetch, query.selectors, start, end, size, step, 1):
            if all(own.get(key, "") == value for key, value in labels.items()):
                pages[tuple(own.items())].append(page)
        chosen = choose([dict(own) for own in pages], reading)
        kept = [page for own in chosen for page in pages[tuple(own.items())]]
        return quantity.recording(kept, chosen[0] if len(chosen) == 1 else {}, self.product)

    def _glance(self, query: Query, start: int, end: int) -> list[Labels]:
        """The series that the query gives at a few moments. It saves fetching them all, but may miss a brief one."""
        with suppress(OverloadError):
            step = max((end - start) // _GLANCE_STEPS, 1)
            return [labels for labels, _ in self._range(query.text, start, end, step)]
        return []

    def _scrapes(self, source: str, end: int) -> tuple[int, int]:
        """The interval of the latest samples, and the time of one."""
        for labels in self._series([source], end - _DAY, end)[:1]:
            for _, (times, _) in self._raw(selector(labels), end - _DAY, end):
                if len(times) > 1:
                    return max(round(np.median(np.diff(times)) / 1000), 1), int(times[-1]) // 1000
        return _MINUTE, 0

    def _pages(
        self,
        fetch: Callable[[int, int], _Result],
        selectors: Sequence[str],
        start: int,
        end: int,
        size: int,
        step: int,
        share: float,
    ) -> Iterator[tuple[Labels, Page]]:
        """Pages are a whole number of steps long. They shrink to what the server allows, and leap over gaps."""
        whole, count = end - start, 0
        while start < end:
            stop = min(start + size, end)
            try:
                result = fetch(start, stop)
            except OverloadError:
                if stop - start <= max(step, _MINUTE):
                    raise
                size = max((stop - start) // step // 2, 1) * step
                continue
            count += sum(len(page.times) for _, page in result)
            self.reading.check_count(count, "samples")
            yield from ((labels, _between(page, start, stop)) for labels, page in result)
            if not result and stop < end and not self._holds(selectors, stop, stop + size):
                stop += (self._first(selectors, stop, end) - stop) // step * step
            self.request.advance(share * (stop - start) / whole)
            start = stop

    def _extent(self, selectors: Sequence[str]) -> tuple[int, int] | None:
        """From about the first sample to about the last, found in the index by bisection."""
        if not self._holds(selectors, self._since, self._until):
            return None
        start = self._first(selectors, self._since, self._until)
        minutes = range(start + _MINUTE, self._until, _MINUTE)
        last = bisect_left(minutes, True, key=lambda time: not self._holds(selectors, time, self._until))
        return start, min(start + (last + 1) * _MINUTE, self._until)

    def _first(self, selectors: Sequence[str], start: int, end: int) -> int:
        minutes = range(start + _MINUTE, end, _MINUTE)
        return start + _MINUTE * bisect_left(minutes, True, key=lambda time: self._holds(selectors, start, time))

    def _holds(self, selectors: Sequence[str], start: int, end: int) -> bool:
        return bool(self._series(selectors, start, end, ("limit", "1")))

    def _series(self, selectors: Sequence[str], start: int, end: int, *more: tuple[str, str]) -> list[Labels]:
        span = ("start", _seconds(start)), ("end", _seconds(end - 1))
        with self._answer("/api/v1/series", [*(("match[]", one) for one in selectors), *span, *more]) as body:
            return [dict(labels) for labels in self._data(body.read(MOST_BYTES))]

    def _raw(self, source: str, start: int, end: int) -> _Result:
        return self._matrix("query", [("query", f"{source}[{end - start}ms]"), ("time", _seconds(end - 1))])

    def _range(self, query: str, start: int, end: int, step: int) -> _Result:
        span = [("start", _seconds(start)), ("end", _seconds(end - 1)), ("step", f"{step}ms")]
        return self._matrix("query_range", [("query", query), *span])

    def _matrix(self, endpoint: str, parameters: Parameters) -> _Result:
        result: _Result = []
        with self._answer(f"/api/v1/{endpoint}", parameters) as body:
            for series in self._data(body.read(MOST_BYTES))["result"]:
                times, values = np.array(series["values"], object).astype(float).T
                result.append((dict(series["metric"]), Page(np.rint(times * 1000).astype(np.int64) * 1000, values)))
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
        return self._pool.request("GET", url, fields=parameters, headers=headers, retries=False, preload_content=False)
