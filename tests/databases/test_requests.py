"""Logins, TLS, redirects and broken answers, against a stand-in that answers as it is told."""

import base64
import gzip
import json
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from delaycast.cli import inputs
from delaycast.errors import DelaycastError, UsageError
from delaycast.readers.stores import server as limits
from tests.databases.helpers import load
from tests.rig.processes import free_port
from tests.rig.tools import tool

SECRET = "s3cr€t-hush"
INFLUXQL, PROMQL = "SELECT rtt_ms FROM m", "rtt_seconds"
both = pytest.mark.parametrize("query", [INFLUXQL, PROMQL])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, body, headers = self.server.answer
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def answering(status, body=b"", headers=None, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answer = status, body if isinstance(body, bytes) else json.dumps(body).encode(), headers or {}
        server.seen, server.url = [], f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\r\n", encoding="utf-8-sig")
    return tmp_path / "secret"


def refusal(url, query, **flags):
    with pytest.raises(DelaycastError) as failure:
        load(url, query, **flags)
    assert "hush" not in str(failure.value)
    return str(failure.value)


@both
@pytest.mark.parametrize("status", [200, 400, 401, 404, 500])
def test_a_secret_goes_only_in_its_header_and_is_not_echoed(query, status, secret):
    basic = base64.b64encode(f"me:{SECRET}".encode()).decode()
    with answering(status, {"status": "error", "error": f"no {SECRET} {basic}"}) as server:
        assert basic not in refusal(server.url, query, username="me", password_file=secret)
        refusal(server.url, query, token_file=secret)
    token = f"{'Token' if query == INFLUXQL else 'Bearer'} {SECRET}"
    assert [header.encode("latin-1").decode() for _, header in server.seen] == [f"Basic {basic}", token]
    assert not any("hush" in path for path, _ in server.seen)


@both
def test_nothing_goes_to_a_proxy_or_after_a_redirect(query, secret, monkeypatch):
    with answering(200) as other, answering(307, headers={"Location": f"{other.url}/login?p=hush"}) as server:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        assert f"redirects to {other.url}/login," in refusal(server.url, query, token_file=secret)
    assert (len(server.seen), other.seen) == (1, [])


@pytest.mark.parametrize(
    "url",
    [
        "http://me:hush@127.0.0.1:1",
        "http://me:hu/sh#?hush@127.0.0.1:1",
        "http://127.0.0.1:1/query?db=a&u=me&p=hush",
        "http://127.0.0.1:1?hush",
        "http://127.0.0.1:1#hush",
        "http://me:hush",
        "http://[hush",
        "me:hush@127.0.0.1:1",
        "127.0.0.1:1?p=hush",
        "http:/me:hush@127.0.0.1:1",
    ],
)
def test_a_secret_in_the_url_is_refused_unsaid(url):
    assert "URL" in refusal(url, PROMQL)


def test_such_a_url_is_refused_before_anything_else_can_echo_it():
    command = sys.executable, "-m", "delaycast", "import", "http://me:hush@127.0.0.1:1", "--target", ""
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "--password-file" in done.stderr, "hush" in done.stdout + done.stderr) == (2, True, False)


@both
def test_a_certificate_is_checked_against_the_ca_file(query, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    making = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([tool("openssl"), *making.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with answering(500, b"reached", tls=tls) as server:
        assert "--ca-file" in refusal(server.url, query)
        assert "no certificates" in refusal(server.url, query, ca_file=key)
        assert not server.seen
        assert "reached" in refusal(server.url, query, ca_file=certificate)


ROWS = {"name": "m", "columns": ["time", "rtt_ms", "lost"], "values": [[1, 2, 0]]}


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        (INFLUXQL, {"results": [{"series": [ROWS | {"partial": True}]}]}, "partial"),
        (INFLUXQL, {"results": [{"series": [ROWS], "partial": True}]}, "partial"),
        (INFLUXQL, {"results": [{"error": "max-select-point limit"}]}, "max-select-point"),
        (INFLUXQL, {"results": [{"series": [ROWS | {"values": [1]}]}]}, "not understood"),
        (INFLUXQL, {"results": [{"series": [ROWS | {"values": [["2026-01-01", 2, 0]]}]}]}, "not understood"),
        (PROMQL, {"status": "success", "data": [], "warnings": ["store b is down"]}, "partial. store b"),
        (PROMQL, {"status": "success", "data": [], "isPartial": True}, "partial"),
        (PROMQL, {"status": "success", "data": [], "warnings": ["PromQL info: a remark"]}, "no values"),
        *((query, body, "not understood") for query in (INFLUXQL, PROMQL) for body in (b"<html>", [], {}, 1)),
    ],
)
def test_a_success_that_is_none_is_refused(query, body, cause):
    with answering(200, body) as server:
        assert cause in refusal(server.url, query)


@both
def test_an_answer_that_breaks_off_or_never_comes_is_refused(query):
    with answering(
        200, json.dumps({"results": [{"series": [ROWS]}]}).encode() + b"\n", {"Content-Length": 999}
    ) as server:
        assert "cannot read from" in refusal(server.url, query)
    assert "Connection refused" in refusal(f"http://127.0.0.1:{free_port()}", query)


@both
def test_the_limit_on_a_page_holds_after_unpacking(query):
    packed = gzip.compress(b" " * 10**6) * (limits.MOST_BYTES // 10**6 + 1)
    with answering(200, packed, {"Content-Encoding": "gzip"}) as server:
        assert "over the limit" in refusal(server.url, query)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"query": None}, "needs --query"),
        ({"query": "a" * 10_001}, "at most 10,000"),
        ({"since": "soon"}, "--since"),
        ({"since": "1d", "until": "2d"}, "before --until"),
        ({"username": "me"}, "--password-file"),
    ],
)
def test_bad_flags_are_refused_before_any_request(flags, cause):
    with answering(200) as server, pytest.raises(UsageError, match=cause):
        load(server.url, **{"query": PROMQL} | flags)
    assert not server.seen


def test_a_file_takes_no_query():
    with pytest.raises(UsageError, match="--since is for a URL"):
        inputs.load(__file__, inputs.Flags(since="1d"))
