"""The paths, as a Flask application."""

import gzip
import io
import pickle
import threading
from http import HTTPStatus
from pathlib import Path

from flask import Blueprint, Flask, Response, abort, request, send_file, send_from_directory
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound
from werkzeug.wsgi import wrap_file

from delaycast.config import Config, Http
from delaycast.errors import DelaycastError
from delaycast.web import access, assets
from delaycast.web.answer import Answer
from delaycast.web.monitoring import Monitoring, Observed
from delaycast.web.parameters import FORECAST, Parameters
from delaycast.web.readers import Reader

_LONG = ("forecast", "figures", "report", "capacity", "growth")
"""These have a reader of their own, so that no chart waits for them."""
_PLOTLY_SECONDS = 86_400


class Site:
    """The page and /api/, for one state folder."""

    def __init__(self, folder: Path, config: Config, address: str) -> None:
        """`address` is the one that the server is bound to."""
        self._folder, self._address = folder, address
        self._quick, self._long = Reader(patience=10), Reader(patience=30)
        self._compressing, self._plotly = threading.Lock(), b""
        self.apply(config)

    def apply(self, config: Config) -> None:
        self.settings = config.http or Http()
        needed = {name: getattr(config, name) for name in ("timezone", "traffic", "snmp", "forecast")}
        self._config = pickle.dumps(Config.model_construct(**needed))

    def blueprint(self) -> Blueprint:
        paths = Blueprint("site", __name__)
        paths.before_request(lambda: access.check(request, self.settings, self._address))
        paths.get("/")(self._page)
        paths.get("/static/plotly.min.js")(self._plotly_script)
        paths.get("/static/<path:name>")(_static)
        paths.get("/api/<path:path>")(self._api)
        return paths

    def _page(self) -> Response:
        self.wake()
        return _static("index.html")

    def _plotly_script(self) -> Response:
        path = assets.plotly_path()
        if not request.accept_encodings["gzip"]:
            return _private(send_file(path, "text/javascript", max_age=_PLOTLY_SECONDS))
        with self._compressing:
            self._plotly = self._plotly or gzip.compress(path.read_bytes(), 5, mtime=0)
        checksum = self._plotly[-8:].hex()
        response = send_file(io.BytesIO(self._plotly), "text/javascript", etag=checksum, max_age=_PLOTLY_SECONDS)
        response.content_encoding = "gzip"
        return _private(response)

    def _api(self, path: str) -> Response:
        reader, compress = self._long if path in _LONG else self._quick, bool(request.accept_encodings["gzip"])
        return _respond(reader.answer(self._folder, self._config, path, _query(), compress))

    def wake(self) -> None:
        self._quick.wake()
        self._long.wake()

    def rest_if_idle(self) -> None:
        self._quick.rest_if_idle()
        self._long.rest_if_idle()

    def close(self) -> None:
        self._quick.close()
        self._long.close()


def _static(name: str) -> Response:
    # Python guesses from /etc/mime.types, and a browser runs no module of a wrong type.
    return send_from_directory(assets.STATIC, name, mimetype="text/javascript" if name.endswith(".js") else None)


def _private(response: Response) -> Response:
    response.cache_control.public, response.cache_control.private = False, True
    return response


def _query() -> str:
    return request.query_string.decode(errors="replace")


def _respond(answer: Answer) -> Response:
    # As a file, one body serves any number of slow readers without being copied.
    body = wrap_file(request.environ, io.BytesIO(answer.body))
    headers = (*answer.headers, ("Content-Length", str(len(answer.body))), ("Cache-Control", "no-store"))
    return Response(body, answer.status, headers, content_type=answer.kind, direct_passthrough=True)


def _refuse(error: HTTPException) -> Response:
    why, status = error.description, error.code or HTTPStatus.INTERNAL_SERVER_ERROR
    if isinstance(error, MethodNotAllowed):
        why, status = "it is read-only, so use GET", HTTPStatus.NOT_IMPLEMENTED
    elif why == NotFound.description:
        why = "the paths are /, /api/..., /metrics, /healthz, /livez and /forecast?target=NAME"
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    headers += [("Retry-After", "1")] * (status == HTTPStatus.TOO_MANY_REQUESTS)
    return _respond(Answer.of({"error": why}, status)._replace(headers=tuple(headers)))


def _secure(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    if request.blueprint:
        response.headers.extend(access.HEADERS)
    return response


def create(site: Site | None, daemon: Observed | None) -> Flask:
    app, monitoring = Flask(__name__, static_folder=None), daemon and Monitoring(daemon)
    app.config["PROVIDE_AUTOMATIC_OPTIONS"], app.url_map.merge_slashes = False, False
    app.after_request(_secure)
    app.register_error_handler(HTTPException, _refuse)
    app.register_error_handler(DelaycastError, lambda error: _respond(Answer.of_error(error)))
    if site:
        app.register_blueprint(site.blueprint())

    def own() -> Monitoring:
        return monitoring or abort(HTTPStatus.NOT_FOUND, "only a daemon serves this path; see [http] in its config")

    @app.get("/healthz")
    def healthz() -> Response:
        found = monitoring.health() if monitoring else {"healthy": True, "stalled": [], "faults": []}
        return _respond(Answer.of(found, HTTPStatus.OK if found["healthy"] else HTTPStatus.SERVICE_UNAVAILABLE))

    @app.get("/livez")
    def livez() -> Response:
        alive = not (daemon and daemon.vitals.needs_restart())
        return _respond(Answer.of({"alive": alive}, HTTPStatus.OK if alive else HTTPStatus.SERVICE_UNAVAILABLE))

    @app.get("/metrics")
    def metrics() -> Response:
        return _respond(Answer(own().metrics(), kind=CONTENT_TYPE_PLAIN_0_0_4))

    @app.get("/forecast")
    def forecast() -> Response:
        return _respond(Answer.of(own().forecast(Parameters(_query(), FORECAST))))

    return app
