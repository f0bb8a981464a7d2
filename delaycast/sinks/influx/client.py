"""Writing lines to InfluxDB. Each line ends accepted, rejected for good, or kept for another try."""

import base64
import re
from contextlib import suppress

from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from delaycast.config import Influx
from delaycast.sinks.influx.deadline import Deadline
from delaycast.sinks.influx.lines import tags
from delaycast.sinks.interface import UndeliveredError

SLOW_RETRY = 15.0
_LONGEST_RETRY = 300.0
_BAD_LINES, _TOO_LARGE, _PARTIAL = 400, 413, 422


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
        self._secrets = [secret.get_secret_value()] if secret else []
        self._headers = {"Content-Type": "text/plain; charset=utf-8"}
        if settings.org:
            bucket = "/".join(filter(None, (settings.database, settings.retention_policy)))
            self._path, self._query = "/api/v2/write", {"org": settings.org, "bucket": bucket}
            self._headers["Authorization"] = f"Token {self._secrets[0]}"
        else:
            self._path, self._query = "/write", {"db": settings.database}
            self._query |= {"rp": settings.retention_policy} if settings.retention_policy else {}
            if secret:
                login = f"{settings.username or 'delaycast'}:{self._secrets[0]}"
                self._secrets.append(base64.b64encode(login.encode()).decode())
                self._headers["Authorization"] = f"Basic {self._secrets[1]}"
        self._most_bytes = 5_000_000
        self.reason = ""
        """Why the latest rejected line was rejected."""

    def write(self, body: bytes) -> int:
        """Returns how many lines were rejected for good. Raises UndeliveredError if the lot must be tried again."""
        return self._write(body, suspect_server=True)

    def _write(self, body: bytes, *, suspect_server: bool) -> int:
        middle = body.find(b"\n", len(body) // 2, -1) + 1 or body.rfind(b"\n", 0, -1) + 1
        status, why = (_TOO_LARGE, "") if middle and len(body) > self._most_bytes else self._post(body)
        if not status:
            return 0
        if status == _TOO_LARGE and middle:
            self._most_bytes = min(self._most_bytes, max(middle, len(body) - middle)) if why else self._most_bytes
        else:
            self.reason = why
            # A server that says how many it dropped has kept the others.
            if dropped := re.search(r"dropped=([1-9]\d*)", why):
                return int(dropped[1])
            if suspect_server and self._post(self._heartbeat.encode())[0]:
                # A proxy or a wrong port can answer 400 to everything, and that must not cost the data.
                raise UndeliveredError(f"{self._settings.url} refuses every write: {why}; check the URL", SLOW_RETRY)
            if not middle:
                return 1
            suspect_server = False
        return sum(self._write(half, suspect_server=suspect_server) for half in (body[:middle], body[middle:]))

    def _post(self, body: bytes) -> tuple[int, str]:
        """0 if all was accepted, else the status and reason of a refusal that is about these lines."""
        url = self._settings.url
        try:
            with self._deadline.enforced():
                answer = self._client.api_client.call_api(
                    self._path,
                    "POST",
                    query_params=list(self._query.items()),
                    header_params=dict(self._headers),
                    body=body,
                    _return_http_data_only=True,
                    _preload_content=False,
                    _request_timeout=round(self._settings.timeout * 1000),
                )
                if answer.data:
                    raise UndeliveredError(f"{url} answers, but not as InfluxDB does; check the URL", SLOW_RETRY)
        except ApiException as error:
            return self._refusal(error)
        except (HTTPError, OSError) as error:
            cause = error if isinstance(error, OSError) else error.__cause__ or error.__context__ or error
            why = getattr(cause, "strerror", None) or type(error).__name__
            raise UndeliveredError(f"cannot reach InfluxDB at {url}: {why}; check that it is running there") from None
        return 0, ""

    def _refusal(self, error: ApiException) -> tuple[int, str]:
        settings, status = self._settings, error.status
        said = error.body or error.reason
        said = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        for secret in self._secrets:
            said = said.replace(secret, "***")
        said = " ".join(said.split())
        why = f"{status} {said if len(said) < 400 else f'{said[:300]} ... {said[-80:]}'}"
        if status in (_BAD_LINES, _TOO_LARGE, _PARTIAL):
            return status, why
        if status in (401, 403):
            fix = f"check the username and password, or token, and that they may write to {settings.database}"
            raise UndeliveredError(f"InfluxDB refuses the credentials ({why}); {fix}", SLOW_RETRY)
        if status == 404:
            fix = "create it (CREATE DATABASE on 1.x), or check influxdb.url, database and org"
            raise UndeliveredError(f"InfluxDB has no database {settings.database} ({why}); {fix}", SLOW_RETRY)
        wait = None
        with suppress(InvalidHeader):
            wait = min(Retry().parse_retry_after((error.headers or {}).get("Retry-After", "")), _LONGEST_RETRY)
        asked = f"; as it asks, the next try waits {wait:.0f} s" if wait else ""
        raise UndeliveredError(f"InfluxDB at {settings.url} cannot take writes ({why}){asked}", wait)

    def close(self) -> None:
        self._client.close()
