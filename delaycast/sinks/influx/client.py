"""Writing lines to InfluxDB. Each line ends accepted, rejected for good, or kept for another try."""

import re
from contextlib import suppress
from typing import NamedTuple

from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from delaycast.config import Influx
from delaycast.remote import Login, why_unreachable
from delaycast.sinks.deadline import Deadline
from delaycast.sinks.influx.lines import tags
from delaycast.sinks.interface import UndeliveredError

SLOW_RETRY = 15.0
_LONGEST_RETRY = 300.0
_BAD_LINES, _TOO_LARGE, _PARTIAL = 400, 413, 422
# Cloud Serverless may report a partial write as a success, 201, with an error in JSON as its body.
_SOME_STORED = re.compile(rb'\s*\{.*(partial write|"invalid"|rejected|dropped=|\bline \d)', re.DOTALL | re.IGNORECASE)


class _Answer(NamedTuple):
    status: int = 0
    """0 if all was accepted, else the status of a refusal that is about these lines."""
    why: str = ""
    rejected: int = 0
    """How many it names, where it has stored the others."""


class Client:
    """Writes are synchronous: the client's batching mode drops what it holds at exit."""

    def __init__(self, settings: Influx, probe: str) -> None:
        self._settings = settings
        # A line that any InfluxDB accepts, and that nobody's data can be in conflict with.
        self._heartbeat = f"delaycast_heartbeat{tags({'probe': probe})} up=1i\n"
        self._client = InfluxDBClient(url=settings.url, ssl_ca_cert=settings.ca_file and str(settings.ca_file))
        pool = self._client.api_client.rest_client.pool_manager.connection_from_url(settings.url)
        self._deadline = Deadline(pool, settings.timeout)
        secret = settings.token or settings.password
        # InfluxDB 3.0 takes a token under no scheme but Token and Bearer, and 2.x not under Bearer.
        username = None if settings.org else settings.username
        self._login = Login(username, secret.get_secret_value() if secret else None, "Token")
        if settings.org:
            bucket = "/".join(filter(None, (settings.database, settings.retention_policy)))
            self._path, self._query = "/api/v2/write", {"org": settings.org, "bucket": bucket}
        else:
            self._path, self._query = "/write", {"db": settings.database}
            self._query |= {"rp": settings.retention_policy} if settings.retention_policy else {}
        self._most_bytes = 5_000_000
        self.reason = ""
        """Why the latest rejected line was rejected."""

    def write(self, body: bytes) -> int:
        """Returns how many lines were rejected for good. Raises UndeliveredError if the lot must be tried again."""
        return self._write(body, suspect_server=True)

    def _write(self, body: bytes, *, suspect_server: bool) -> int:
        middle = body.find(b"\n", len(body) // 2, -1) + 1 or body.rfind(b"\n", 0, -1) + 1
        status, why, rejected = _Answer(_TOO_LARGE) if middle and len(body) > self._most_bytes else self._post(body)
        if not status:
            return 0
        if status == _TOO_LARGE and middle:
            self._most_bytes = min(self._most_bytes, max(middle, len(body) - middle)) if why else self._most_bytes
        else:
            self.reason = why
            # A server that says how many it dropped has kept the others.
            if dropped := re.search(r"dropped=([1-9]\d*)", why):
                return int(dropped[1])
            if rejected:
                return rejected
            if suspect_server and self._post(self._heartbeat.encode()).status:
                # A proxy or a wrong port can answer 400 to everything, and that must not cost the data.
                raise UndeliveredError(f"{self._settings.url} refuses every write: {why}; check the URL", SLOW_RETRY)
            if not middle:
                return 1
            suspect_server = False
        return sum(self._write(half, suspect_server=suspect_server) for half in (body[:middle], body[middle:]))

    def _post(self, body: bytes) -> _Answer:
        url = self._settings.url
        try:
            with self._deadline.enforced():
                answer = self._client.api_client.call_api(
                    self._path,
                    "POST",
                    query_params=list(self._query.items()),
                    header_params=self._login.headers | {"Content-Type": "text/plain; charset=utf-8"},
                    body=body,
                    _return_http_data_only=True,
                    _preload_content=False,
                    _request_timeout=round(self._settings.timeout * 1000),
                )
                said = answer.data
        except ApiException as error:
            return self._refusal(error)
        except (HTTPError, OSError) as error:
            why = why_unreachable(error)
            raise UndeliveredError(f"cannot reach InfluxDB at {url}: {why}; check that it is running there") from None
        if not said:
            return _Answer()
        if not _SOME_STORED.match(said):
            raise UndeliveredError(f"{url} answers, but not as InfluxDB does; check the URL", SLOW_RETRY)
        named = set(re.findall(rb"\bline (\d+)", said))
        return _Answer(answer.status, f"{answer.status} {self._login.quote(said)}", len(named) or 1)

    def _refusal(self, error: ApiException) -> _Answer:
        settings, status = self._settings, error.status
        headers, why = error.headers or {}, f"{status} {self._login.quote(error.body or error.reason or '')}"
        if 300 <= status < 400 and "Location" in headers:
            moved = self._login.redirect(settings.url, headers["Location"])
            raise UndeliveredError(f"{moved}; set influxdb.url to the server's own address", SLOW_RETRY)
        if status in (_BAD_LINES, _TOO_LARGE, _PARTIAL):
            return _Answer(status, why)
        if status in (401, 403):
            fix = f"check the username and password, or token, and that they may write to {settings.database}"
            raise UndeliveredError(f"InfluxDB refuses the credentials ({why}); {fix}", SLOW_RETRY)
        if status == 404:
            fix = "create it (CREATE DATABASE on 1.x), or check influxdb.url, database and org"
            raise UndeliveredError(f"InfluxDB has no database {settings.database} ({why}); {fix}", SLOW_RETRY)
        wait = None
        with suppress(InvalidHeader):
            wait = min(Retry().parse_retry_after(headers.get("Retry-After", "")), _LONGEST_RETRY)
        asked = f"; as it asks, the next try waits {wait:.0f} s" if wait else ""
        raise UndeliveredError(f"InfluxDB at {settings.url} cannot take writes ({why}){asked}", wait)

    def close(self) -> None:
        self._client.close()
