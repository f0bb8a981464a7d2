"""How hosts and devices are shared out."""

from collections import Counter

import pytest

from delaycast.config import load, loading
from delaycast.errors import UsageError
from delaycast.series import TRAFFIC, Series
from delaycast.shards import Shard
from tests.rig.daemon import toml

HOSTS = [f"10.0.{number // 250}.{number % 250}" for number in range(6000)]
DEVICES = [{"name": f"site/sw{number}", "address": "192.0.2.1", "community": "c"} for number in range(30)]


@pytest.fixture
def shares(tmp_path):
    def read(total, **tables):
        (path := tmp_path / "config.toml").write_text(toml(tables))
        return [load(path, shard=Shard(number, total)) for number in range(total)]

    return read


def targets(config):
    return {host.target for host in config.hosts} | {device.name for device in config.snmp}


@pytest.mark.parametrize("total", [1, 2, 3, 7, 20])
def test_shares_are_even_and_one_more_shard_takes_only_its_own(total):
    before, after = ([Shard(0, count).owner(name).number for name in HOSTS] for count in (total, total + 1))
    even = len(HOSTS) / (total + 1)
    assert list(Counter(after).values()) == pytest.approx([even] * (total + 1), abs=4 * even**0.5)
    assert {new for old, new in zip(before, after, strict=True) if old != new} == {total}


def test_each_name_is_one_shards_whatever_the_order_and_the_addresses(shares):
    hosts = [*HOSTS[:30], "tcp://192.0.2.2:443", "dns://192.0.2.53/example.net"]
    first = shares(
        3, ping={"hosts": [*hosts, "https://a:b@example.net/x?y", {"name": "n", "address": "::1"}]}, snmp=DEVICES
    )
    changed = [{"name": "n", "address": "::2"}, "https://a:new@example.net/x", *hosts[::-1]]
    assert list(map(targets, first)) == list(map(targets, shares(3, ping={"hosts": changed}, snmp=DEVICES[::-1])))
    assert Counter(Counter(name for share in first for name in targets(share)).values()) == {1: 64}
    port = Series(TRAFFIC, "site/sw1/Gi0/1", "in", 60, {}, {})
    assert [share.is_another_shards(port) for share in first] == ["site/sw1" not in targets(one) for one in first]


def test_shards_have_one_name_and_only_the_first_has_the_defaults(shares):
    first, second = shares(2)
    assert (first.probe, second.probe, shares(1, probe="lab")[0].probe) == ("site", "site", "lab")
    assert (targets(first), first.traffic.interfaces) == ({"127.0.0.1"}, None)
    assert (targets(second), second.traffic.interfaces) == (set(), ())
    assert sorted(len(share.hosts) for share in shares(2, ping={"hosts": ["192.0.2.1"]})) == [0, 1]


def test_limits_hold_for_a_share_and_for_the_whole(shares, monkeypatch):
    for name, limit in {"MAX_HOSTS": 50, "MAX_DEVICES": 20, "MAX_SHARDED_HOSTS": 100}.items():
        monkeypatch.setattr(loading, name, limit)
    assert len(shares(4, ping={"hosts": HOSTS[:100]}, snmp=DEVICES)) == 4
    for tables in ({"ping": {"hosts": HOSTS[:100]}}, {"snmp": DEVICES}):
        with pytest.raises(UsageError, match="more daemons with --shard"):
            shares(1, **tables)
    with pytest.raises(UsageError, match="all shards together watch at most 100 hosts"):
        shares(4, ping={"hosts": HOSTS[:101]})


@pytest.mark.parametrize("text", ["", "1", "4/4", "0/0", "-1/4", "0/1001", "a/b", "1/2/3", "0.5/2", "0/" + "9" * 5000])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(UsageError, match="--shard: "):
        Shard.parse(text)
