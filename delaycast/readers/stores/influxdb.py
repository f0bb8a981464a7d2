"""History from InfluxDB, by InfluxQL, which every version takes.

The server pages the answer, in chunks. Pages cut by time would change what derivative() or LIMIT gives at their edges.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from numpy.typing import NDArray

from delaycast.arrays import Floats
from delaycast.readers.quantities import direction_in, units_in
from delaycast.readers.reading import Reading, listing
from delaycast.readers.recording import Recording, Times
from delaycast.readers.stores.influxql import Select, literal, quoted, seconds
from delaycast.readers.stores.results import NAME, Labels, Page, Quantity, choose, nothing_found
from delaycast.readers.stores.server import CONNECT_SECONDS, MOST_BYTES, READ_SECONDS, Parameters, Request, Server
from delaycast.records import SECOND

_CHUNK_ROWS = 10_000
_LOSSES = {"rtt_ms": "lost"} | {
    f"{own}_response_ms": "percent_packet_loss" for own in ("average", "minimum", "maximum")
}
"""For delaycast's and Telegraf's delays, the field that tells of losses. A lost probe's row has no delay."""
_USUAL = ("rtt_ms", "rate_bps", "average_response_ms", "bytes_recv", "bytes_sent", "ifHCInOctets", "ifHCOutOctets")
_FIXES = {"database name required": "; give --database", "max-select-": "; narrow --since and --until"}
_ALIAS = re.compile(r'(?is)\s+as\s+(?:\w+|"[^"]*")$')
_FIELD = re.compile(r'"[^"]+"|\b[^\W\d]\w*\b(?!\s*\()')
_DERIVATIVE = re.compile(r"(?i)(derivative\s*\((?:[^(),]|\([^()]*\))*)(?:,\s*(\w+)\s*)?\)")


class _Chunk(NamedTuple):
    labels: Labels
    columns: list[str]
    times: Times
    rows: NDArray[Any]
    """Objects, `[row, column]`. The first column is the time."""


class InfluxDB(Server):
    product, token_scheme = "InfluxDB", "Token"

    def __init__(self, request: Request, reading: Reading) -> None:
        super().__init__(request, reading)
        self._client = InfluxDBClient(url=request.url, ssl_ca_cert=request.ca_file and str(request.ca_file))

    def read(self) -> Recording:
        with self._client:
            return self._read(Select.parse(self.request.query))

    def _read(self, asked: Select) -> Recording:
        reading, window, select = self.reading, asked.window, self._within_range(self._completed(asked))
        firsts = list(self._chunks(select._replace(limits="LIMIT 1")))
        if not (chosen := choose([first.labels for first in firsts], reading)):
            raise nothing_found(reading)
        first = next(first for first in firsts if first.labels == chosen[0])
        column, expression = self._column(asked, first, added=len(select.fields) - len(asked.fields))
        quantity = self._quantity(expression, column, first.labels[NAME], window)
        losses = [own for own in first.columns if own in _LOSSES.values() and own != column and not window]
        if select.fields[0] == "*":
            select = select._replace(fields=[quoted(own) for own in (column, *losses)])
        if len(chosen) == 1:
            tags = [f"{quoted(key)}::tag = {literal(tag)}" for key, tag in chosen[0].items() if key != NAME]
            select = select._replace(where=[*select.where, *tags])
        if not (window or select.limits) and (field := _FIELD.search(expression)):
            counts = self._chunks(select._replace(fields=[f"count({field[0]})"]))
            reading.check_count(sum(count.rows[0, 1] for count in counts if count.labels in chosen), "rows")

        pages, count, reached = [], 0, first.times[0]
        for chunk in self._chunks(select):
            count += len(chunk.rows)
            reading.check_count(count, "rows")
            if chunk.labels in chosen:
                pages.append(self._page(chunk, column, losses, window))
                self.request.advance(max(chunk.times[-1] - reached, 0) / max(self.request.until - first.times[0], 1))
                reached = max(chunk.times[-1], reached)
        if count == 1 and "(" in expression and not window:
            raise reading.needs_flag("the query gives a single value; add GROUP BY time(1h), or another length")
        return quantity.recording(pages, chosen, self.product)

    def _completed(self, select: Select) -> Select:
        """With the fields that tell of losses, and with its series kept apart."""
        fields, group_by = list(select.fields), list(select.group_by)
        words = set(re.findall(r"\w+", " ".join(fields)))
        if not select.window and "(" not in "".join(fields):
            fields += sorted({teller for delay, teller in _LOSSES.items() if delay in words} - words)
        # With no tags to group by, InfluxDB would mix the rows of all hosts without a word.
        if not (self.reading.options.one_series or "*" in group_by or (select.tags and select.window)):
            group_by.append("*")
        source = f"({self._completed(inner)})" if (inner := select.subquery) else select.source
        return select._replace(fields=fields, source=source, group_by=group_by)

    def _within_range(self, select: Select) -> Select:
        span = [f"time < {self.request.until * 1000}"]
        # A start in 1970 counts against max-select-buckets. With none, 1.x gives no derivative of windows.
        if self.request.since or (select.window and re.search(r"(?i)derivative|difference", str(select))):
            span.append(f"time >= {self.request.since * 1000}")
        return select._replace(where=[*select.where, *span])

    def _column(self, asked: Select, first: _Chunk, added: int) -> tuple[str, str]:
        """The column that holds the values, and the expression that gives it."""
        options, columns = self.reading.options, first.columns[1 : len(first.columns) - added]
        fields = [_ALIAS.sub("", field) for field in asked.fields if field.strip('"').lower() != "time"]
        if len(fields) != len(columns) or any(re.search(r"(?:^|\()\s*[*/]", field) for field in fields):
            fields = list(map(quoted, columns))
        given = dict(zip(columns, fields, strict=True))
        if options.column:
            wanted = options.column.casefold()
            found = [own for place, own in enumerate(columns, 1) if wanted in (own.casefold(), str(place))]
        else:
            found = [own for own, value in zip(columns, first.rows[0, 1:], strict=False) if not isinstance(value, str)]
            found = [own for own in found if any(usual in given[own] for usual in _USUAL)] or found
            found = [own for own in found if own not in _LOSSES.values()] or found
            found = [own for own in found if options.direction == (direction_in(given[own]) or "")] or found
        if len(found) != 1:
            raise self.reading.needs_flag(f"choose a column of numbers with --column: {listing(found or columns)}")
        return found[0], given[found[0]]

    def _quantity(self, expression: str, column: str, measurement: str, window: float | None) -> Quantity:
        """A field's name may say nothing, as `value` does. Then its alias or its measurement may."""
        name, per = expression.replace('"', ""), 1.0
        if rate := _DERIVATIVE.search(name):
            per = seconds(rate[2]) if rate[2] else window if window and rate[1].count("(") > 1 else 1.0
            name = name.replace(rate[0], f"{rate[1]})")
        if not units_in(name) and units_in(column):
            name, per = column, 1.0
        elif not units_in(name) and units_in(measurement):
            name += f" of {measurement}"
        return Quantity(name, window, self.reading, per)

    def _page(self, chunk: _Chunk, column: str, losses: Sequence[str], window: float | None) -> Page:
        times, values = chunk.times, self._numbers(chunk, column)
        lost = np.zeros(len(times), bool)
        for teller in losses:
            told = self._numbers(chunk, teller)
            lost |= (told > 0) & (np.isnan(values) | (told == 100))
            if teller != "lost" and ((told > 0) & ~lost).any():
                self.reading.note("Each round of pings is one sample, and counts as lost only if all of it was.")
        kept = lost | ~np.isnan(values)
        if window:
            # A window that the range cuts short would pass for a whole one.
            kept &= (times >= self.request.since) & (times + window * SECOND <= self.request.until)
        return Page(times[kept], np.where(lost, np.nan, values)[kept])

    def _numbers(self, chunk: _Chunk, column: str) -> Floats:
        try:
            return np.asarray(chunk.rows[:, chunk.columns.index(column)], float)
        except ValueError:
            raise self.reading.unreadable(f"the column {column} holds text, not numbers") from None

    def _chunks(self, select: Select) -> Iterator[_Chunk]:
        database = [("db", self.request.database)] if self.request.database else []
        paging = [("epoch", "u"), ("chunked", "true"), ("chunk_size", str(_CHUNK_ROWS))]
        with self._answer("/query", [("q", str(select)), *database, *paging]) as body:
            unfinished = False
            for line in iter(partial(body.readline, MOST_BYTES), b""):
                answer = json.loads(self._within_limit(line))
                for result in [answer] if "error" in answer else answer["results"]:
                    if error := result.get("error"):
                        raise self._failure(error + "".join(fix for sign, fix in _FIXES.items() if sign in error))
                    unfinished = result.get("partial", False)
                    for series in result.get("series", []):
                        unfinished = result.get("partial") or series.get("partial")
                        labels = series.get("tags", {}) | {NAME: series["name"]}
                        cells = np.fromiter(chain.from_iterable(series["values"]), object)
                        rows = cells.reshape(len(series["values"]), len(series["columns"]))
                        yield _Chunk(labels, series["columns"], rows[:, 0].astype(np.int64), rows)
            if unfinished:
                raise self._failure("the answer is partial. Raise its max-row-limit, or narrow --since and --until")

    def _get(self, path: str, parameters: Parameters, headers: dict[str, str]) -> Any:
        try:
            return self._client.api_client.call_api(
                path,
                "GET",
                query_params=parameters,
                header_params=headers,
                _return_http_data_only=True,
                _preload_content=False,
                _request_timeout=(CONNECT_SECONDS * 1000, READ_SECONDS * 1000),
            )
        except ApiException as error:
            if not error.status:
                raise self._unreachable(error.reason) from None
            raise self._refusal(error.status, error.headers, error.body) from None
