"""The server's loop."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from select import select

from delaycast.config import Config
from delaycast.web import server
from tests.web.client import get


def test_stalled_connections_are_closed_and_take_no_other_with_them(netns, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "_IDLE_SECONDS", 1)
    config = Config(http={})

    def ask_until_closed(stalled):
        statuses = set()
        while not select([stalled], [], [], 0)[0]:
            statuses.add(get("/healthz").status)
        return statuses

    with closing(server.Server(server.listen(config.http), config, tmp_path, None)), ThreadPoolExecutor(8) as pool:
        for _ in range(3):
            with ExitStack() as stack:
                stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", 9437))) for _ in range(8)]
                assert list(pool.map(ask_until_closed, stalled)) == [{200}] * 8
