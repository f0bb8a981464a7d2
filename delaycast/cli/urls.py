"""A URL in place of FILE: history from Prometheus or InfluxDB. One that may hold a secret is never echoed."""

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from delaycast.cli import terminal
from delaycast.errors import UsageError
from delaycast.files import read_utf8
from delaycast.moments import parse_moment
from delaycast.remote import tls_context
from delaycast.units import unix_microseconds

if TYPE_CHECKING:
    from delaycast.cli.inputs import Flags
    from delaycast.readers import ReadOptions, Recording

FLAGS = ("query", "since", "until", "database", "username", "password_file", "token_file", "ca_file")
_LONGEST_QUERY = 10_000
_URL = re.compile(r"\s*(?:\w+:/|[^/\s:]*:.*@|[\w.-]+:\d+(?:[/?]|$))", re.DOTALL)
_INFLUXQL = re.compile(
    r"(?is)(?:\s|;|--[^\n]*+|/\*.*?\*/)*+(?:select|show|drop|delete|create|alter|grant|revoke|set|kill|explain|insert)\b(?!:)"
)


def is_url(file: str) -> bool:
    """Also one that is mistyped, since it may hold a password all the same."""
    return bool(_URL.match(file)) and not os.path.lexists(file)


def split(url: str) -> tuple[str, str | None]:
    """The server's address, and the database in any `?db=`.

    >>> split("http://127.0.0.1:8086/query?db=telegraf")
    ('http://127.0.0.1:8086', 'telegraf')
    """
    try:
        parts = urlsplit(url.strip())
        parameters = dict(parse_qsl(parts.query, strict_parsing=True))
        extra = "@" in url or bool(parts.fragment or parameters.keys() - {"db"})
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        extra, usable = "@" in url or "?" in url, False
    if extra:
        raise UsageError(
            "the URL may hold no login and no parameter but db; "
            "give --username and --password-file, or --token-file, and --query"
        )
    if not usable or not url.isprintable():
        raise UsageError("write the URL like http://127.0.0.1:9090")
    path = re.sub(r"(?:/api/v1(?:/query(?:_range)?)?|/query|/graph)?/*$", "", parts.path, count=1)
    return f"{parts.scheme}://{parts.netloc}{path}", parameters.get("db")


def _secret(flags: "Flags") -> str | None:
    if bool(flags.username) != bool(flags.password_file) or (flags.token_file and flags.username):
        raise UsageError("give --username with --password-file, or --token-file alone")
    if not (path := flags.password_file or flags.token_file):
        return None
    secret = read_utf8(path).strip("\r\n")
    if not 0 < len(secret) <= 16_000 or not secret.isprintable():
        raise UsageError(f"{path} must hold the secret alone, on one line")
    return secret


def load(url: str, flags: "Flags", options: "ReadOptions") -> "Recording":
    from delaycast.readers.reading import Reading
    from delaycast.readers.stores.server import Request

    (address, database), query, now = split(url), (flags.query or "").strip(), unix_microseconds()
    if not query:
        raise UsageError("a URL needs --query: PromQL for Prometheus, or a SELECT for InfluxDB")
    if len(query) > _LONGEST_QUERY or re.search("[\0\ud800-\udfff]", query):
        raise UsageError(f"--query must be UTF-8 text of at most {_LONGEST_QUERY:,} characters")
    if re.search(r"^[^\"']*\bfrom\s*\(\s*bucket", query):
        raise UsageError("--query: Flux is not read; give InfluxQL, such as: SELECT average_response_ms FROM ping")
    since = max(parse_moment("--since", flags.since, options.timezone), 0) if flags.since else 0
    until = min(parse_moment("--until", flags.until, options.timezone), now) if flags.until else now
    if since >= until:
        raise UsageError("--since must be before --until, and before now")
    if flags.ca_file:
        tls_context(flags.ca_file, "--ca-file")
    database, secret, reading = flags.database or database, _secret(flags), Reading(address, options)
    with terminal.progress(f"Reading {address}", 1.0) as advance:
        request = Request(address, query, since, until, database, flags.username, secret, flags.ca_file, advance)
        if _INFLUXQL.match(query):
            from delaycast.readers.stores.influxdb import InfluxDB

            return InfluxDB(request, reading).read()
        from delaycast.readers.stores import prometheus

        return prometheus.read(request, reading)
