"""The paths under /api/, answered from a state folder."""

import pickle
from collections.abc import Callable
from contextlib import ExitStack
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delaycast.errors import DelaycastError, UsageError
from delaycast.local_time import local, zone_named
from delaycast.query import capacity, chart, day_ahead, documents, hour_documents, incidents, overview, snapshot
from delaycast.query.configured import as_configured
from delaycast.query.link import Link
from delaycast.query.path import stored as stored_path
from delaycast.query.report.heat_map import heat_map
from delaycast.query.report.report import report
from delaycast.query.tails import parse_tails
from delaycast.series import TRAFFIC, Series
from delaycast.shards import where_to_ask
from delaycast.store import catalog, silences, status
from delaycast.store.database import Database
from delaycast.store.folder import has_store
from delaycast.store.history import LATEST
from delaycast.store.opening import open_untouched
from delaycast.units import format_time, unix_microseconds
from delaycast.web.answer import Answer
from delaycast.web.parameters import FORECAST, NotFoundError, Parameters

if TYPE_CHECKING:
    from delaycast.config import Config

_ONE, _SOME, _RANGE = ("target", "direction"), ("target", "ids", "pattern", "label"), ("since", "until")


class Request:
    def __init__(self, folder: Path, config: bytes, asked: Parameters, stack: ExitStack) -> None:
        self.folder, self.asked, self.now = folder, asked, unix_microseconds()
        self._config, self._stack = config, stack

    @cached_property
    def db(self) -> Database:
        """An empty one stands in until there is a store."""
        opened = Database(self.folder, patience=2) if has_store(self.folder) else open_untouched(self.folder)
        return self._stack.enter_context(opened)

    @cached_property
    def config(self) -> "Config":
        """It comes pickled, since few answers need it and its classes take a while to import."""
        return pickle.loads(self._config)  # type: ignore[no-any-return]

    def zone(self) -> tzinfo:
        return self.asked.zone() or zone_named(self.config.timezone or status.current(self.db).notes.timezone)

    def one(self) -> Series:
        direction = self.asked.get("direction", "")
        for series in catalog.named(self.db, self.asked["target"]):
            if series.direction == direction:
                return series
        raise self._missing("; an interface also needs direction=in or out")

    def some(self) -> list[Series]:
        """Those that fit all of `target`, `ids`, `pattern` and `label` that are given."""
        asked = self.asked
        ids = set(asked.ids()) if "ids" in asked else None
        found = (
            self.named() if "target" in asked else catalog.by_ids(self.db, ids) if ids else catalog.everything(self.db)
        )
        if "label" in asked:
            found = [one for one in found if any("=".join(pair) == asked["label"] for pair in one.labels.items())]
        return [one for one in found if (not ids or one.id in ids) and snapshot.matches(one, asked.get("pattern"))]

    def named(self) -> list[Series]:
        if not (found := catalog.named(self.db, self.asked["target"])):
            raise self._missing()
        return found

    def _missing(self, hint: str = "") -> NotFoundError:
        elsewhere = where_to_ask(status.current(self.db).notes.shard, self.asked["target"])
        return NotFoundError(f"there is no such target{elsewhere or hint}")

    def configured(self, among: list[Series]) -> list[Series]:
        """With the speeds and thresholds of the config, which an imported link has nowhere else."""
        return [as_configured(self.config, one) if one.direction else one for one in among]


def _overview(request: Request) -> dict[str, Any]:
    return overview.overview(request.db, request.some(), request.now)


def _sparklines(request: Request) -> dict[str, Any]:
    among = catalog.by_ids(request.db, request.asked.ids())
    newest = dict(snapshot.read(request.db, among).latest[["series", "time"]].tolist())
    return {"sparklines": list(chart.sparklines(request.db, among, newest))}


def _target(request: Request) -> dict[str, Any]:
    return overview.target(request.db, request.configured(request.named()), request.now)


def _chart(request: Request) -> dict[str, Any]:
    (since, until), points = request.asked.range("1h"), request.asked.number("points", chart.POINTS, 10, 2000)
    return {"now": format_time(request.now)} | chart.chart(request.db, request.one(), since, until, points).document()


def _forecast(request: Request) -> dict[str, Any]:
    db, asked, series = request.db, request.asked, request.one()
    tails = parse_tails(series.metric, asked.get("quantile"), asked.get("above"))
    if question := asked.question(series, tails):
        (series,), method = day_ahead.as_set(db, [series], lambda: request.config)
        if found := day_ahead.coming(db, series, question, method, request.now):
            return hour_documents.document(found)
        return {"target": series.target, "forecasts": [], "reason": f"{series.title} has no history yet"}
    if (watched := snapshot.read(db, [series])).series:
        return documents.forecasts(watched, asked.get("horizon") or None, "daemon", tails)[0]
    return {"target": series.target, "forecasts": [], "reason": f"no daemon watches {series.title}"}


def _figures(request: Request) -> dict[str, Any]:
    since, until = request.asked.range("7d")
    return report(request.db, request.configured(request.some()), since, until).document()


def _heat_map(request: Request) -> dict[str, Any]:
    return heat_map(request.db, request.one(), *request.asked.range("30d"), request.zone())


def _path(request: Request) -> dict[str, Any]:
    return {"path": stored_path(request.db, request.one())}


def _report(request: Request) -> Answer:
    from delaycast.web.report import html

    (since, until), zone = request.asked.range("7d"), request.zone()
    if not (among := request.configured(request.some())):
        raise NotFoundError("there is nothing to report on")
    download = "Content-Disposition", f'attachment; filename="delaycast-{local(until, zone):%Y-%m-%d}.html"'
    page = html(request.db, among, since, until, zone).encode()
    return Answer(page, kind="text/html; charset=utf-8", headers=(download,))


def _incidents(request: Request) -> dict[str, Any]:
    asked = request.asked
    since, until = (LATEST, LATEST) if asked.flag("open") else asked.range("24h")
    limit = asked.number("limit", 1000, 1, 10_000)
    if asked.keys() & _SOME:
        found = incidents.of_series(request.db, request.some(), since, until)
    else:
        found = incidents.find(request.db, None, since, until)
    return {"incidents": incidents.documents(found[-limit:], silences.active(request.folder)), "total": len(found)}


def _links(request: Request, among: list[Series]) -> list[Link]:
    return capacity.links(request.db, request.configured([one for one in among if one.metric is TRAFFIC]), request.now)


def _capacity(request: Request) -> dict[str, Any]:
    return {"targets": [link.document() for link in _links(request, request.some())]}


def _growth(request: Request) -> dict[str, Any]:
    for link in _links(request, [request.one()]):
        return link.document() | {"weeks": link.weeks_document()}
    raise UsageError("growth is of an interface, which needs direction=in or out")


def _health(request: Request) -> dict[str, Any]:
    return overview.health(request.folder, request.now)


PATHS: dict[str, tuple[Callable[[Request], dict[str, Any] | Answer], tuple[str, ...]]] = {
    "overview": (_overview, _SOME),
    "sparklines": (_sparklines, ("ids",)),
    "target": (_target, ("target",)),
    "chart": (_chart, (*_ONE, *_RANGE, "points")),
    "forecast": (_forecast, FORECAST),
    "figures": (_figures, (*_SOME, *_RANGE)),
    "heatmap": (_heat_map, (*_ONE, *_RANGE, "timezone")),
    "path": (_path, ("target",)),
    "report": (_report, (*_SOME, *_RANGE, "timezone")),
    "incidents": (_incidents, (*_SOME, *_RANGE, "open", "limit")),
    "capacity": (_capacity, _SOME),
    "growth": (_growth, _ONE),
    "health": (_health, ()),
}
"""What answers each, and the parameters that it takes."""


def answer(folder: Path, config: bytes, path: str, query: str, compress: bool) -> Answer:
    try:
        if path not in PATHS:
            raise NotFoundError(f"the paths under /api/ are {', '.join(PATHS)}")
        function, known = PATHS[path]
        with ExitStack() as stack:
            made = function(Request(folder, config, Parameters(query, known), stack))
    except DelaycastError as error:
        return Answer.of_error(error)
    made = made if isinstance(made, Answer) else Answer.of(made)
    return made.compressed() if compress else made
