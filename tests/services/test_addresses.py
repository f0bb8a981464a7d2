"""URLs in the config, and their secrets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delaycast.addresses import parse, public
from delaycast.cli.stores import target_of
from delaycast.config import load, lone_host
from delaycast.errors import UsageError
from tests.rig.daemon import toml


@pytest.fixture
def configured(tmp_path):
    def read(*arguments, lines=None, **ping):
        if lines is not None:
            (tmp_path / "hosts").write_text(lines)
            ping["hosts_file"] = "hosts"
        (tmp_path / "config.toml").write_text(toml({"ping": ping}))
        return load(tmp_path / "config.toml", *arguments)

    return read


@pytest.mark.parametrize(
    ("others", "ping", "flag", "expected"),
    [
        ([], {}, None, 10),
        (["192.0.2.1"], {"interval": "200ms"}, None, 10),
        (["192.0.2.1"], {"interval": "1m"}, None, 60),
        ([], {"interval": "2s"}, None, 2),
        (["192.0.2.1"], {"interval": "1m", "service_interval": "3s"}, None, 3),
        (["192.0.2.1"], {"service_interval": "3s"}, "500ms", 0.5),
    ],
)
def test_an_interval_for_pings_does_not_hurry_a_service(configured, others, ping, flag, expected):
    hosts = ["https://example.net", {"address": "tcp://example.net:22", "interval": 7}, *others]
    found = configured((), flag, hosts=hosts, **ping).services
    assert [(host.interval, host.timeout) for host in found] == [(expected, 5), (7, 2)]


def test_a_hosts_file_keeps_a_url_whole(configured):
    lines = """url
        "https://me:a,b;c@example.net/a?list=1,2;3",  # the shop
        https://example.net/b#top
        # https://example.net/c
        TCP://[2001:db8::1]:443;
        dns://192.0.2.53/example.net?type=mx
        192.0.2.1# a router
    """
    hosts = configured(lines=lines).hosts
    assert [host.target for host in hosts] == [
        *("https://example.net/a", "https://example.net/b", "tcp://[2001:db8::1]:443"),
        *("dns://192.0.2.53/example.net/MX", "192.0.2.1"),
    ]
    assert (hosts[0].service.login, hosts[0].service.query) == (b"me:a,b;c", "list=1,2;3")
    assert "a,b" not in repr(hosts[0]) + str(hosts[0].model_dump())
    with pytest.raises(UsageError, match="one host on a line"):
        configured(lines="https://example.net/a,shop")


@pytest.mark.parametrize(
    ("host", "words"),
    [
        ("tcp://example.net", "needs a port"),
        ("tcp://example.net:99999", "valid host and port"),
        ("tcp://2001:db8::1:443", "brackets"),
        ("tcp://10.1:22", "not an IP address"),
        ("tcp://me:sesame@example.net:22", "take a login"),
        ("tcp://example.net:http", "port; write it like"),
        ("dns://192.0.2.53/2001:db8::1", "a name to ask for"),
        ("dns://192.0.2.53", "a name to ask for"),
        ("dns://192.0.2.53/a..b", "a name to ask for"),
        ("dns://192.0.2.53/example.net?sesame", "record types"),
        ("ftp://me:sesame@example.net", "write a service like"),
        ("https://me:12/sesame@example.net", "%-encode"),
        ("https://me:sesame#1@example.net", "%-encode"),
        ("https:/me:sesame@example.net", "a URL begins like"),
        ("example.net/?key=sesame", "a URL begins like"),
        ("example.net:443", "tcp://"),
        ("https://example.net/?sesame\r\nX: y", "control characters"),
        (f"https://example.net/{'a' * 300}?sesame", "give the host a name"),
        ({"address": "https://[::1]/?sesame", "family": "ipv4"}, "all be IPv4 or all IPv6"),
        ({"address": "https://example.net", "ca_file": "config.toml"}, "gives no certificates"),
        ({"address": "https://example.net", "service": "x"}, "unknown key"),
    ],
)
def test_mistakes_are_named_without_their_secrets(configured, host, words):
    with pytest.raises(UsageError, match=words) as raised:
        configured(hosts=[host])
    assert "sesame" not in str(raised.value)


def test_urls_that_differ_only_in_secrets_need_names(configured, tmp_path):
    one, other = "https://example.net/?key=1", "https://example.net/?key=2"
    for hosts, typed in (([one, other], ()), ([one], [other])):
        with pytest.raises(UsageError, match="different logins or queries"):
            configured(typed, hosts=hosts)
    config = configured([one], hosts=[one, one, {"address": other, "name": "other"}])
    assert [host.service.query for host in config.hosts] == ["key=1", "key=2"]
    assert lone_host(config, "https://example.net/", {}).service.query == "key=1"
    assert lone_host(config, other, {}).target == "other"
    assert lone_host(config, other + "3", {}).service.query == "key=23"
    assert [target_of(url, tmp_path / "config.toml") for url in (one, other)] == ["https://example.net/", "other"]


def test_a_url_is_found_with_or_without_the_slash_after_its_host(configured):
    config = configured(hosts=["https://example.net", "https://example.org/"])
    found = [lone_host(config, url, {}).target for url in ("https://example.net/", "https://example.org")]
    assert found == ["https://example.net", "https://example.org/"]


def test_ptr_asks_for_an_address_by_its_reverse_name():
    assert parse("dns://192.0.2.53/192.0.2.1/PTR").path == "1.2.0.192.in-addr.arpa"
    assert parse("dns://192.0.2.53/2001:db8::1?type=ptr").path.endswith("8.b.d.0.1.0.0.2.ip6.arpa")


@pytest.mark.parametrize(
    ("count", "ping", "words"),
    [
        (10_001, {}, "10,001 services"),
        (30, {"interval": "10ms"}, "a second"),
        (200, {"interval": 1, "timeout": 60}, "sockets"),
    ],
)
def test_limits(configured, count, ping, words):
    with pytest.raises(UsageError, match=words):
        configured(hosts=[f"tcp://192.0.2.1:{port + 1}" for port in range(count)], **ping)


@given(*[st.text("a1:/?#@[]% ", max_size=4)] * 3)
def test_no_typing_shows_a_secret(before, after, tail):
    assert "sesame" not in public(f"https://me:{before}sesame{after}@example.net/x{tail}")
    assert "sesame" not in public(f"https://example.net/x?{before}sesame{after}")
