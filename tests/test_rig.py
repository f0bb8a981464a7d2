"""The rig is what other tests measure against, so it is checked against an independent client."""

import os
import subprocess
from pathlib import Path

import icmplib
import pytest

from tests.rig.browser import Browser
from tests.rig.influxd import InfluxError
from tests.rig.netns import Namespace, ip
from tests.rig.tools import tool


def test_a_namespace_is_entered_and_left():
    home = Path("/proc/thread-self/ns/net").readlink()
    with Namespace():
        assert ip("route show") == ""
    assert Path("/proc/thread-self/ns/net").readlink() == home
    with pytest.raises(RuntimeError, match="only inside"):
        ip("route show")


@pytest.mark.parametrize("version", [4, 6])
def test_the_responder_follows_its_pattern_and_logs_it(netns, responder, version):
    netns.allow_datagram_icmp()
    host = responder.address(300, version)
    responder.set(host, [20, None, 5])
    result = icmplib.ping(host, 4, 0, timeout=1, privileged=False, payload_size=33, traffic_class=184)
    log = responder.requests(host)
    assert [(request.sequence, request.planned_ms) for request in log] == [(0, 20), (1, None), (2, 5), (3, 20)]
    assert {(request.source, request.size, request.tos) for request in log} == {
        (responder.sources[version][0], 33, 184)
    }
    answered = [request for request in log if request.delay_ms is not None]
    for request, rtt in zip(answered, result.rtts, strict=True):
        assert request.planned_ms <= request.delay_ms
        assert request.planned_ms / 2 <= rtt


@pytest.mark.parametrize("version", [4, 6])
def test_the_responder_misbehaves_on_request(responder, version):
    host, other = responder.address(1, version), responder.address(2, version)
    with icmplib.ICMPv4Socket() if version == 4 else icmplib.ICMPv6Socket() as client:
        request = icmplib.ICMPRequest(host, id=7, sequence=1)
        responder.set(host, duplicates=1, reply_from=other)
        client.send(request)
        assert [client.receive(request, 10).source for _ in range(2)] == [other, other]
        responder.set(host, unreachable=True)
        client.send(request)
        with pytest.raises(icmplib.DestinationUnreachable):
            client.receive(request, 10).raise_for_status()


def test_influxd_wants_a_password_and_keeps_data_over_a_restart(influxd, netns):
    assert influxd.request("POST", f"/write?db={influxd.database}&precision=u", "m,tag=a value=1.5 7")[0] == 204
    influxd.pause()
    influxd.restart()
    assert influxd.query("SELECT value FROM m GROUP BY *") == [{"tag": "a", "time": 7, "value": 1.5}]
    with pytest.raises(InfluxError, match="database not found"):
        influxd.query("SELECT * FROM absent..m")
    influxd.password = "wrong"
    with pytest.raises(InfluxError, match="401"):
        influxd.query("SELECT * FROM m")


def test_libfaketime_loads():
    faked = os.environ | {"LD_PRELOAD": str(tool("libfaketime")), "FAKETIME": "2001-06-01 00:00:00"}
    assert subprocess.check_output(["date", "+%Y"], env=faked, text=True) == "2001\n"


def test_the_browser_draws_text_and_fails_on_an_error():
    with Browser() as browser:
        with browser.page("data:text/html,<span>words</span>") as page:
            assert page.locator("span").bounding_box()["width"] > 20
        with pytest.raises(AssertionError, match="missing is not defined"), browser.page() as page:
            page.goto("data:text/html,<script>missing()</script>")
