"""`delaycast path`, at its real pace and through routers with Linux's own limits."""

from concurrent.futures import ThreadPoolExecutor

from tests.rig.routers import HERE
from tests.rig.tools import tool


def test_a_user_who_may_not_ping_sees_each_hop_and_the_slow_link(routers, netns, daemon):
    netns.allow_datagram_icmp(False)
    routers.chain(HERE, "r1", "r2", "host", wired=["r2"])
    routers.wires["r2"].delay_ms = 70
    daemon.prefix = tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all"
    with ThreadPoolExecutor() as pool:
        text = pool.submit(daemon.output, "path", f"https://me:secret@[{routers.address('host', 6)}]/?key=secret")
        found = daemon.json("path", routers.address("host"))
    assert (found["protocol"], found["suspect"]) == ("udp", 2)
    expected = [(ttl, routers.address(node), 0) for ttl, node in enumerate(["r1", "r2", "host"], 1)]
    assert [(hop["ttl"], hop["address"], hop["loss"]) for hop in found["hops"]] == expected
    assert 70 <= found["hops"][2]["rtt_ms"] < 100
    assert f"added after {routers.address('r1', 6)}, at hop 2" in text.result()
    assert "secret" not in text.result()


def test_what_cannot_be_traced_is_said_plainly(netns, daemon):
    for host, status, words in (
        ("198.18.0.1", 1, "cannot send to 198.18.0.1"),
        ("tcp://198.18.0.1", 2, "needs a port"),
    ):
        done = daemon.command("path", host)
        assert done.returncode == status
        assert words in done.stderr
        assert "Traceback" not in done.stderr
