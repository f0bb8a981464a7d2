"""Ports, passwords and reader processes, with a real daemon."""

import http.client
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest

from delaycast.errors import DelaycastError
from delaycast.runtime.child import Child
from delaycast.web import readers
from tests.rig.daemon import Daemon
from tests.rig.waiting import wait_for
from tests.web.client import OPEN_PATHS, PAGE_PATHS, ask, get, login, web


@pytest.fixture
def daemon(netns, tmp_path):
    with Daemon(tmp_path) as idle:
        yield idle


def test_web_follows_a_store_from_before_it_is_made_until_its_daemon_stops(daemon):
    with web(daemon) as (process, said):
        assert "no store" in said
        assert "http://127.0.0.1:9437/" in said
        assert [ask(path)[key] for path, key in (("health", "daemon"), ("incidents", "total"))] == ["never", 0]
        assert not daemon.state.exists()
        assert "change --listen" in daemon.command("web", "--listen", "127.0.0.1:9437").stderr

        daemon.start("--web", "--interval", "100ms")
        assert "the page is at http://127.0.0.1:9438/" in daemon.log
        for port in (9437, 9438):
            wait_for(lambda port=port: get("/api/forecast?target=127.0.0.1", port).json.get("forecasts"), 60)
            assert ask("health", port)["daemon"] == "running"
        wait_for(lambda: sum(ask("chart?target=127.0.0.1&since=5m")["points"]["sent"]) > 10, 60)
        children = psutil.Process(daemon.process.pid).children()
        assert daemon.stop() == 0
        assert ask("overview")["daemon"] == "stopped"
        assert sum(ask("chart?target=127.0.0.1&since=5m")["points"]["sent"]) == len(daemon.export())

        children += psutil.Process(process.pid).children()
        process.terminate()
        assert process.wait(30) == 0
        wait_for(lambda: not any(os.path.lexists(f"/proc/{child.pid}/fd/0") for child in children), 30)


def test_off_loopback_the_page_needs_a_password_and_the_old_paths_do_not(daemon):
    daemon.configure(ping={"interval": "100ms"}, http={"listen": "0.0.0.0:9437"})
    daemon.start()
    assert "is refused" in daemon.log
    wait_for(lambda: get(OPEN_PATHS[-1]).status == 200, 60)
    assert {(get(path).status, "password_file" in get(path).json["error"]) for path in PAGE_PATHS} == {(403, True)}
    assert {get(path, Host="example.net").status for path in OPEN_PATHS} == {200}

    with closing(http.client.HTTPConnection("127.0.0.1", 9437)) as kept:
        for old, password in (("", "first: sécret"), ("first: sécret", "second-secret")):
            kept.request("GET", "/healthz")
            assert kept.getresponse().read()
            (daemon.folder / "web").write_text(password + "\n")
            daemon.configure(http={"listen": "0.0.0.0:9437", "password_file": "web"})
            daemon.reload()
            for headers in ({}, login(old), login(password[:-1]), {"Authorization": "Basic ?"}):
                assert {get(path, **headers).status for path in PAGE_PATHS} == {401}
            assert get("/").headers["WWW-Authenticate"].startswith("Basic ")
            assert get("/api/health", Host="example.net", **login(password, user="")).status == 200
            assert {get(path).status for path in OPEN_PATHS} == {200}
    daemon.configure(http={"listen": "0.0.0.0:9437", "password": ""})
    daemon.reload()
    assert ("not empty" in daemon.log, get("/api/health", **login("")).status) == (True, 401)
    assert "secret" not in daemon.log


def test_viewers_waiting_for_a_hung_reader_hold_up_neither_healthz_nor_metrics(daemon):
    daemon.start("--web")
    ask("health"), ask("capacity")
    hung = [child for child in psutil.Process(daemon.process.pid).children() if readers.__name__ in child.cmdline()]
    with ThreadPoolExecutor(80) as pool, ExitStack() as stack:
        for child in hung:
            child.send_signal(signal.SIGSTOP)
            stack.callback(child.send_signal, signal.SIGCONT)
        for _ in range(100):
            stack.enter_context(socket.create_connection(("127.0.0.1", 9437))).sendall(b"GET / HT")
        asked = [pool.submit(get, path) for path in ("/api/overview", "/api/capacity") * 40]
        wait_for(lambda: sum(one.done() for one in asked) >= 80 - 2 * readers.WAITING, 60)
        assert [get(path).status for path in OPEN_PATHS[:2]] == [200, 200]
        assert {(one.result().status, one.result().headers["Retry-After"]) for one in asked if one.done()} == {
            (429, "1")
        }
    assert [one.result().status for one in asked].count(200) == 2 * readers.WAITING


def test_a_reader_is_ended_when_it_takes_too_long_or_is_idle(tmp_path, monkeypatch):
    child = Child(readers.__name__, "the reader", patience=0.2)
    with pytest.raises(DelaycastError, match="took over"):
        child.call(time.sleep, 60)
    assert child.pid is None

    reader, before = readers.Reader(patience=60), psutil.Process().children()
    monkeypatch.setattr(readers, "_IDLE_SECONDS", 0)
    for _ in range(2):
        assert reader.answer(tmp_path, b"", "health", "", False).status == 200
        reader.rest_if_idle()
        assert psutil.Process().children() == before
