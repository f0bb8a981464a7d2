"""Asking a server over HTTP. Nothing goes to any other address: no proxy is used, and no redirect is followed."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import urllib3

from delaycast.errors import DelaycastError
from delaycast.readers.reading import Reading
from delaycast.remote import Login, why_unreachable

MOST_BYTES = 200_000_000
"""In one page of an answer."""
# Prometheus gives a query two minutes, and then says so itself.
CONNECT_SECONDS, READ_SECONDS = 10, 130

Parameters = list[tuple[str, str]]


class Request(NamedTuple):
    url: str
    query: str
    since: int
    until: int
    """Unix microseconds. `since` is included and `until` is not."""
    database: str | None = None
    username: str | None = None
    secret: str | None = None
    ca_file: Path | None = None
    advance: Callable[[float], None] = lambda _: None
    """It is told of each share of the whole that has been fetched."""


class OverloadError(DelaycastError):
    """The server, or our limit on a page, may allow a shorter range."""


class Server:
    product: str
    token_scheme: str

    def __init__(self, request: Request, reading: Reading) -> None:
        self.request, self.reading = request, reading
        self._login = Login(request.username, request.secret, self.token_scheme)

    def _get(self, path: str, parameters: Parameters, headers: dict[str, str]) -> Any:
        """urllib3's response, unread."""
        raise NotImplementedError

    @contextmanager
    def _answer(self, path: str, parameters: Parameters) -> Iterator[io.BufferedReader]:
        """The body of a success. One that the caller cannot take apart came from some other program."""
        try:
            # No gzip is asked for: on a LAN, a server takes several times as long to pack an answer as to send it.
            with closing(self._get(path, parameters, dict(self._login.headers))) as response:
                if response.status != 200:
                    raise self._refusal(response.status, response.headers, response.read(10_000))
                response.auto_close = False
                yield io.BufferedReader(response, 1 << 18)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unreachable(why_unreachable(error)) from None
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise self._stranger("its answer is not understood") from None

    def _within_limit(self, page: bytes) -> bytes:
        if len(page) >= MOST_BYTES:
            limit = f"the limit of {MOST_BYTES // 10**6} MB"
            raise OverloadError(f"{self.request.url}: a page of its answer is over {limit}; narrow the query")
        return page

    def _unreachable(self, why: str) -> DelaycastError:
        fix = "; give its authority's certificate with --ca-file" if "CERTIFICATE_VERIFY" in why else ""
        return DelaycastError(f"cannot read from {self.request.url}: {self._login.quote(why)}{fix}")

    def _stranger(self, why: str) -> DelaycastError:
        return self.reading.unreadable(
            f"does not answer as {self.product} does ({why}); check the URL. "
            "A query that begins with SELECT is for InfluxDB, and any other for Prometheus"
        )

    def _refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> DelaycastError:
        said = body.decode(errors="replace")
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            said = str(json.loads(said)["error"])
        if 300 <= status < 400 and "Location" in headers:
            moved = self._login.redirect(self.request.url, headers["Location"])
            return DelaycastError(f"{moved}; if you trust that address, give it as the URL")
        if status in (401, 403):
            fix = "check" if self.request.secret else "give"
            return self.reading.unreadable(
                f"refuses the login ({status} {self._login.quote(said)}); "
                f"{fix} --username and --password-file, or --token-file"
            )
        if status in (404, 405):
            return self._stranger(f"{status} {self._login.quote(said)}")
        return self._failure(said or f"status {status}")

    def _failure(self, said: str) -> DelaycastError:
        kind = OverloadError if re.search("too many samples|timed out", said) else DelaycastError
        return kind(f"{self.request.url}: {self.product} says: {self._login.quote(said)}")
