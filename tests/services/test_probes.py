"""The source by itself, against real sockets."""

import socket
import ssl
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from delaycast.addresses import parse
from delaycast.config import load
from delaycast.outcomes import LOSS_REASONS, Outcome
from delaycast.query.live import _Collector
from delaycast.runtime.clock import Clock
from delaycast.runtime.faults import Faults
from delaycast.runtime.schedule import Schedule
from delaycast.sources import names
from delaycast.sources.interface import Context
from delaycast.sources.services import dns
from delaycast.sources.services.prober import Prober
from delaycast.sources.services.source import ServiceSource
from delaycast.sources.services.target import Target
from delaycast.sources.services.timetable import Timetable
from delaycast.sources.shedding import Shedding
from tests.rig.daemon import toml
from tests.rig.scripted import Scripted
from tests.rig.services import DNS, EXPIRED, HTTP, HTTPS, TLS_1_2
from tests.rig.waiting import wait_for

SYN_SENT, LISTENING = "02", "0A"
OK = b"HTTP/1.1 200 OK\r\n\r\n"


class Probing:
    def __init__(self, source, collector, faults):
        self.source, self._collector, self.faults = source, collector, faults

    def samples(self, least=0):
        """By target, once each has so many."""
        wait_for(lambda: min(map(len, self._collector.samples())) >= least, 30)
        return {name[0]: own for name, own in zip(self._collector.watches, self._collector.samples(), strict=True)}

    def reasons(self, least=2):
        found = self.samples(least).items()
        return {name: {LOSS_REASONS.get(one, "") for one in own["outcome"].tolist()} for name, own in found}


@pytest.fixture
def probing(netns, tmp_path):
    @contextmanager
    def start(hosts, **ping):
        (tmp_path / "config.toml").write_text(toml({"ping": {"hosts": list(hosts), "interval": 0.2} | ping}))
        collector, faults = _Collector(), Faults()
        context = Context(collector, Clock(), Schedule(faults), faults)
        source = ServiceSource(context)
        try:
            source.apply(load(tmp_path / "config.toml"))
            yield Probing(source, collector, faults)
        finally:
            source.stop()
            context.schedule.stop()
        assert not [fault for fault in faults.current() if "overload" not in fault]

    return start


def sockets():
    return [line.split() for line in Path("/proc/thread-self/net/tcp").read_text().splitlines()[1:]]


def saying(*parts):
    """A server that reads a request and then sends bytes, or pauses for seconds."""

    def script(client):
        client.recv(4096)
        for part in parts:
            client.sendall(part) if isinstance(part, bytes) else time.sleep(part)

    return script


def reply(query, flags=0x8180):
    return query[:2] + flags.to_bytes(2) + query[4:]


def test_real_servers_give_values_and_reasons(probing, nginx, dnsmasq, netns, monkeypatch):
    netns.ip("route add blackhole 192.0.2.2")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    web, secure, resolver = f"http://127.0.0.1:{HTTP}", f"https://127.0.0.1:{HTTPS}", f"dns://127.0.0.1:{DNS}"
    expected = {
        f"tcp://127.0.0.1:{HTTP}": "",
        f"tcp://[::1]:{HTTP}": "",
        "tcp://127.0.0.1:9": "connection refused",
        "tcp://192.0.2.1:9": "unreachable",
        "tcp://192.0.2.2:9": "unreachable",
        web: "",
        f"http://[::1]:{HTTP}/é": "",
        f"{web}/moved": "",
        f"{web}/missing": "HTTP status 404",
        f"{web}/private": "HTTP status 401",
        f"{web}/dropped": "closed without an answer",
        secure: "",
        f"{secure}/broken": "HTTP status 503",
        f"https://localhost:{TLS_1_2}": "",
        f"https://127.0.0.2:{HTTPS}": "certificate for another name",
        f"https://127.0.0.1:{EXPIRED}": "certificate expired or not yet valid",
        f"https://127.0.0.1:{HTTP}": "TLS handshake failed",
        f"{resolver}/web.test": "",
        f"dns://[::1]:{DNS}/WEB.test./AAAA": "",
        f"{resolver}/absent.test": "",
        f"{resolver}/example.net": "DNS REFUSED",
        f"{resolver}/big.test/TXT": "truncated DNS answer",
        "dns://127.0.0.1:9/web.test": "connection refused",
    }
    hosts = [{"address": url, "ca_file": nginx.ca_file} for url in expected]
    hosts += [
        {"name": "untrusted", "address": secure},
        {"name": "login", "address": f"http://me:hunter%32@127.0.0.1:{HTTP}/private?token=sesame#top"},
        {"name": "sourced", "address": f"{web}/sourced", "source": "127.0.0.9", "interface": "lo", "dscp": 46},
    ]
    expected |= {"untrusted": "untrusted certificate", "login": "", "sourced": ""}
    with probing(hosts, timeout=20) as running:
        assert running.reasons() == {name: {reason} for name, reason in expected.items()}
        for name, own in running.samples().items():
            assert (own["actual"] > 0).all() == (not expected[name])
    asked = {uri: (client, header) for _, client, uri, _, header in nginx.requests()}
    assert "/followed" not in asked
    assert asked["/sourced"] == ("127.0.0.9", f"127.0.0.1:{HTTP}")
    assert asked["/%C3%A9"] == ("::1", f"[::1]:{HTTP}")


def test_servers_that_misbehave(probing):
    def hanging(client):
        while client.recv(4096):
            pass

    web = {
        "hung": (hanging, "timed out"),
        "dripping": (saying(b"HTTP/1.1 103 Hints\r\n", *[0.05, b"a"] * 1000), "timed out"),
        "endless body": (saying(OK, *[0.05, b"a"] * 1000), ""),
        "in pieces": (saying(b"HT", 0.01, b"TP/1.0 2", 0.01, b"04\r\n"), ""),
        "hints": (saying(b"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 500 No\r\n\r\n"), "HTTP status 500"),
        "endless hints": (saying(b"HTTP/1.1 100 Go\r\n\r\n" * 10_000, 5), "invalid answer"),
        "not HTTP": (saying(b"SSH-2.0-OpenSSH_9.2\r\n"), "invalid answer"),
    }
    resolvers = {
        "failing": (lambda query: [reply(query, 0x8182)], "DNS SERVFAIL"),
        "echo": (lambda query: [query], "timed out"),
        "other id": (lambda query: [bytes([query[0] ^ 1]) + reply(query)[1:]], "timed out"),
        "other name": (lambda query: [reply(query).replace(b"\3web", b"\3www")], "timed out"),
        "cut short": (lambda query: [reply(query)[:-3]], "invalid answer"),
        "no EDNS": (lambda query: [reply(query, 0x8181 if query[11] else 0x8180)], ""),
        "not implemented": (lambda query: [reply(query, 0x8184)], "DNS error"),
        "strays first": (lambda query: [b"x", query, reply(query)], ""),
    }
    with ExitStack() as stack:
        urls = {name: f"http://{stack.enter_context(Scripted(one)).place}" for name, (one, _) in web.items()}
        for name, (script, _) in resolvers.items():
            urls[name] = f"dns://{stack.enter_context(Scripted(script, socket.SOCK_DGRAM)).place}/web.test"
        with probing(({"name": name, "address": url} for name, url in urls.items()), timeout=1.5) as running:
            assert running.reasons(1) == {name: {reason} for name, (_, reason) in (web | resolvers).items()}


def test_a_retransmitted_syn_is_a_loss(probing):
    with (
        socket.create_server(("127.0.0.1", 9), backlog=0) as full,
        socket.create_connection(("127.0.0.1", 9)),
        probing(["tcp://127.0.0.1:9"], interval=60, timeout=30) as running,
    ):
        wait_for(lambda: any(row[3] == SYN_SENT for row in sockets()))
        full.accept()[0].close()
        assert list(running.reasons(1).values()) == [{"SYN retransmitted"}]


def test_our_own_slowness_is_neither_delay_nor_loss(probing, nginx, dnsmasq, monkeypatch):
    """Each step of a probe begins after the whole time-out has passed."""
    advance = Prober._advance
    monkeypatch.setattr(Prober, "_advance", lambda *arguments: (advance(*arguments), time.sleep(0.3)))
    urls = [f"tcp://127.0.0.1:{HTTP}", f"http://127.0.0.1:{HTTP}", f"https://127.0.0.1:{HTTPS}"]
    for url in [*urls, f"dns://127.0.0.1:{DNS}/web.test"]:
        with probing([url], interval=60, timeout=0.25, ca_file=nginx.ca_file) as running:
            assert running.samples(1)[url]["actual"][0] < 250


def test_the_first_byte_is_the_responses_and_not_a_session_tickets(probing, nginx):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(nginx.folder / "good.pem", nginx.folder / "key.pem")

    def thinking(client):
        time.sleep(0.1)
        with context.wrap_socket(client, server_side=True) as secure:
            saying(0.2, OK[:1], 1.0, OK[1:])(secure)

    with Scripted(thinking) as server, probing([f"https://{server.place}"], ca_file=nginx.ca_file) as running:
        (own,) = running.samples(3).values()
        (phases,) = running.source.report().phases
    assert 280 < own["actual"].min() < 1200
    assert phases.connect < 80_000 < phases.tls


def test_sockets_and_ports_level_off(probing, nginx, netns):
    before = psutil.Process().num_fds()
    with socket.create_server(("127.0.0.1", 9), backlog=4000):
        hosts = [f"http://127.0.0.1:9/{number}" for number in range(10)]
        with probing(
            [*hosts, f"tcp://127.0.0.1:{HTTP}", f"http://127.0.0.1:{HTTP}"], interval=0.1, timeout=0.3
        ) as running:
            running.samples(15)
            assert psutil.Process().num_fds() < before + 80
    assert not [row for row in sockets() if row[3] != LISTENING and row[2].endswith(":0009")]
    assert len(sockets()) < 10


def test_a_name_moves_to_the_address_that_listens_without_a_loss(probing, nginx, monkeypatch):
    listed = ["::1", "127.0.0.1"]
    monkeypatch.setattr(names, "lookup", lambda _: list(listed))
    with probing([f"http://web.test:{TLS_1_2}", f"tcp://web.test:{HTTPS}"], interval=1, resolve_interval=1) as running:
        assert list(running.reasons(1).values()) == [{"HTTP status 400"}, {""}]
        listed[:] = ["192.0.2.1"]
        wait_for(lambda: all("unreachable" in own for own in running.reasons().values()), 30)


def test_a_name_that_leaves_dns_is_a_fault_and_an_outage_of_dns_is_not(probing, nginx, monkeypatch):
    resolve, asked, code = socket.getaddrinfo, [], 0

    def answer(name, *options):
        asked.append(name)
        if code:
            raise socket.gaierror(code, "no")
        return resolve("127.0.0.1", *options)

    def faults():
        return [fault for fault in running.faults.current() if "DNS" in fault]

    monkeypatch.setattr(socket, "getaddrinfo", answer)
    with probing([f"http://straße.test:{HTTP}"], resolve_interval=1) as running:
        running.samples(1)
        code, count = socket.EAI_AGAIN, len(asked)
        wait_for(lambda: len(asked) > count + 1, 30)
        assert not faults()
        code = socket.EAI_NONAME
        assert "no longer has straße.test" in wait_for(faults, 30)[0]
        code = 0
        wait_for(lambda: not faults(), 30)
        assert list(running.reasons().values()) == [{""}]
    assert {*asked} == {"xn--strae-oqa.test"}
    assert nginx.requests()[0][4] == f"xn--strae-oqa.test:{HTTP}"


def test_a_missing_uplink_is_a_fault_until_it_has_been_there(probing, nginx, netns):
    with probing([f"tcp://127.0.0.1:{HTTP}"], source="192.0.2.7") as running:
        (problem,) = wait_for(lambda: running.source.report().problems)
        assert problem.blocking
        netns.ip("address add 192.0.2.7/32 dev lo")
        assert list(running.reasons().values()) == [{""}]
        netns.ip("address del 192.0.2.7/32 dev lo")
        wait_for(lambda: "no uplink" in next(iter(running.reasons().values())))


@pytest.mark.parametrize(("scheme", "count", "most"), [("tcp", 2000, 11), ("tcp", 20, 1), ("http", 2000, 5)])
def test_probes_leave_a_few_at_a_time(scheme, count, most):
    (host,) = load(None, [f"{scheme}://192.0.2.1:80"]).services
    timetable = Timetable(Shedding())
    timetable.replace({key: Target(key, host, "192.0.2.1", {}) for key in range(count)})
    moments = []
    while len(moments) < count:
        moments += [due for _, due in timetable.take_due(timetable.next_due)]
    assert max(Counter(moments).values()) <= most


@given(st.binary(max_size=12), st.binary(max_size=60))
def test_any_datagram_is_judged(head, tail):
    query = dns.Query(parse("dns://192.0.2.53/a"))
    assert query.judge(7, head + tail) in (None, *Outcome)
    answer = b"\0\7\x81\x80\0\1" + head.ljust(6, b"\0")[:6] + b"\1A\0\0\1\0\1" + tail
    assert query.judge(7, answer) in (Outcome.UNSTATED, Outcome.BAD_ANSWER)
