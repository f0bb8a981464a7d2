import re
import tomllib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from delaycast.config import load
from delaycast.config.outputs import Http, Influx, Notify
from delaycast.config.schema import Config, Forecasting, Incidents, Paths, Retention
from delaycast.config.targets import Host, Ping, Snmp, Traffic
from delaycast.errors import UsageError
from delaycast.sources.counters.patterns import setting_for
from delaycast.units import format_duration, parse_duration
from tests.rig.daemon import toml
from tests.rig.tools import REPOSITORY

SECTIONS = {
    "": Config,
    "ping": Ping,
    "traffic": Traffic,
    "snmp": Snmp,
    "forecast": Forecasting,
    "incidents": Incidents,
    "path": Paths,
    "notify": Notify,
    "store": Retention,
    "influxdb": Influx,
    "http": Http,
}
DEVICE = '[[snmp]]\nname = "a"\naddress = "b"\n'
CLEAN = 'probe = "Büro"\n\n[ping]\ninterval = "500ms"\nhosts = ["127.0.0.2", { name = "wéb", address = "::1" }]\n'


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments):
        (tmp_path / "c.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "c.toml", *arguments)

    return read


def test_with_nothing_given_it_watches_loopback():
    (host,) = load(None).hosts
    assert (host.address, host.interval, host.size) == ("127.0.0.1", 1, 32)


def test_hosts_come_from_three_places_and_inherit_from_ping(read, tmp_path):
    (tmp_path / "hosts.txt").write_text("Host\r\n\r\n  b.test  # why\r\n'c.test',\r\na.test\r\n")
    ping = {"size": 64, "labels": {"site": "x", "tier": 1}, "hosts_file": "hosts.txt"}
    ping["hosts"] = ["a.test", {"name": "web", "address": "[::1]", "interval": 5, "labels": {"site": "y"}}]
    hosts = {host.target: host for host in read(toml({"ping": ping}), ["d.test", "web"], "2s").hosts}
    assert list(hosts) == ["a.test", "web", "b.test", "c.test", "d.test"]
    assert (hosts["web"].address, hosts["web"].interval, hosts["web"].labels) == ("::1", 5, {"site": "y", "tier": "1"})
    assert (hosts["d.test"].interval, hosts["d.test"].size) == (2, 64)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" = ", "\xa0=\xa0"),
        CLEAN.replace("[ping]", "[Ping]").replace("interval", "INTERVAL").replace("name", "Name"),
        CLEAN.replace('"500ms"', "0.5"),
        CLEAN.replace("500ms", "500 MS"),
    ],
)
def test_a_config_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved) == read(CLEAN)


@given(
    st.text(st.characters(exclude_categories=("Cc", "Cs", "Cf", "Zl", "Zp")), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
@example("s3cr€t!", "utf-8")
def test_a_secret_is_read_as_utf_8_and_never_guessed_at(tmp_path_factory, secret, encoding):
    folder = tmp_path_factory.mktemp("secret")
    (folder / "password").write_text(f"{secret}\n", encoding)
    (folder / "c.toml").write_text(
        toml({"influxdb": {"url": "http://a", "username": "u", "password_file": "password"}})
    )
    assert load(folder / "c.toml").influxdb.password.get_secret_value() == secret


def test_names_are_utf_8_and_another_encoding_is_refused_by_its_line(read, tmp_path):
    (tmp_path / "hosts").write_text("Łódź.test\n", "utf-8")
    assert [host.target for host in read('ping.hosts = ["Łódź"]\nping.hosts_file = "hosts"').hosts] == [
        "Łódź",
        "Łódź.test",
    ]
    with pytest.raises(UsageError, match="line 1: this is not UTF-8"):
        read(CLEAN.encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[ping]\nintervall = "1s"', "ping: unknown key 'intervall'; did you mean 'interval'?"),
        ("[influx]", "did you mean 'influxdb'?"),
        ('[http]\nprobe = "x"', "it belongs at the top"),
        ('hosts = ["a"]', "it belongs under [ping]"),
        ('[ping]\ninterval = "fast"', "ping.interval: 'fast' is not a duration; write it like"),
        ('[ping]\ninterval = "1ms"', "ping.interval: 1ms is out of range; use 10ms to 1h"),
        ("[ping]\ninterval = 1s", "line 2"),
        ("[ping]\nsize = 1", "ping.size: it should be greater than or equal to 16"),
        ('[ping]\nhosts = ["a", {name = "b"}]', "ping.hosts[2].address: this key is required"),
        ('[ping]\nhosts = ["a:80"]', "give no port"),
        ('[ping]\nhosts = ["10.1"]', "not an IP address"),
        ('[ping]\nhosts = ["a", {address = "a", size = 99}]', "listed twice"),
        ('[ping]\nhosts = [{address = "::1", family = "ipv4"}]', "all be IPv4 or all IPv6"),
        ('[ping]\nhorizons = ["1h"]', "the longest is 600 intervals, which is 10m"),
        ('[ping]\nlabels = {target = "x"}', "reserved"),
        ('[ping]\nhosts_file = "nope.txt"', None),
        ('probe = "a\\nb"', "control character"),
        ('timezone = "Mars"', "not a time zone"),
        ("[traffic]\nthreshold = 80", 'write it like "80%"'),
        ('[traffic]\nthreshold = "120%"', "at most 100%"),
        ('[traffic]\nthreshold = "80ms"', "traffic.threshold: '80ms' is not a rate"),
        ("[traffic]\nspeed = 100", "traffic.speed: a speed needs its unit"),
        ('[traffic]\nspeed = "100"', "is not a rate; write it like"),
        ('[traffic]\nspeed = "100MB"', "is not a rate"),
        ('[traffic]\nspeed = "0Mbit/s"', "out of range"),
        ('[traffic.speed]\neth0 = { up = "1G" }', "'eth0': 'up' is neither in nor out"),
        ('[traffic.speed]\neth0.100 = "1G"', 'in quotes, like "eth0.100"'),
        (DEVICE, "snmp[1]: give community"),
        (DEVICE + 'username = "u"', "username and auth_password"),
        (DEVICE + 'community = "c"\nversion = 3', "version 3 needs a username"),
        (DEVICE + 'community = "c"\nversion = 4', "snmp[1].version: it should be '1', '2c' or '3'"),
        (DEVICE + 'username = "u"\nauth_password = "p"\nversion = 1', "version 1 needs a community"),
        (DEVICE + 'username = "u"\nauth_password = "p"\npriv_protocol = "aes"', "priv_password is missing"),
        (DEVICE + 'username = "u"\nauth_password = "p"\npriv_password = ""', "priv_password is missing or empty"),
        ('[influxdb]\nurl = "localhost:8086"', 'influxdb.url: write it like "http://'),
        ('[influxdb]\nurl = "http://a"\ntoken_file = "nope"', "token_file: cannot read"),
        ('[http]\nlisten = "localhost"', "http.listen: write it like"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(read, text, said):
    with pytest.raises(UsageError) as failure:
        read(text)
    assert (said and "c.toml" in str(failure.value) and said in str(failure.value)) or (
        said is None and "nope.txt" in str(failure.value)
    )


@pytest.mark.parametrize("spelt", ["100Mbit/s", "100 Mbps", "100mbit", "100M", "0.1 Gb/s", "12.5MB/s", "1e8 bit/s"])
def test_a_speed_may_be_spelt_as_people_do(read, spelt):
    assert setting_for(read(f'traffic.speed = "{spelt}"').traffic.speed, ["eth0"], "in") == 1e8


def test_a_name_beats_a_glob_and_a_glob_beats_what_is_for_all(read):
    text = '[traffic.speed]\nOut = "1M"\n"*" = { in = "2M" }\n"eth*" = "3M"\n"e*" = "4M"\neth0 = { out = "5M" }'
    speed = read(text).traffic.speed
    found = {name: [setting_for(speed, [name], way) / 1e6 for way in ("in", "out")] for name in ("eth0", "en1", "wg0")}
    assert found == {"eth0": [3, 5], "en1": [4, 4], "wg0": [2, 1]}


@pytest.mark.parametrize(("given", "bps"), [('"80%"', 8e8), ("0.8", 8e8), ('"80Mbit/s"', 8e7)])
def test_a_threshold_is_a_share_or_a_rate(read, given, bps):
    assert setting_for(read(f"traffic.threshold = {given}").traffic.threshold, ["eth0"], "in").on(1e9) == bps


@pytest.mark.parametrize(("given", "version"), [("1", "1"), ('"v1"', "1"), ("2", "2c"), ('"SNMPv2c"', "2c")])
def test_an_snmp_version_may_be_spelt_as_people_do(read, given, version):
    assert read(f'{DEVICE}community = "c"\nversion = {given}').snmp[0].version == version


def test_limits_on_hosts_and_rate_are_refused(read):
    with pytest.raises(UsageError, match="limit is 50,000"):
        read("", [f"h{number}" for number in range(501)], "10ms")
    with pytest.raises(UsageError, match="at most 256"):
        read(toml({"ping": {"hosts": [{"address": f"h{size}", "size": size} for size in range(16, 273)]}}))


@pytest.mark.parametrize(
    "text",
    [
        '[influxdb]\nurl = "http://me:hush@db"',
        '[influxdb]\nurl = "http://db"\ntokn = "hush"',
        '[influxdb]\nurl = "http://db"\ntoken = ["hush"]',
        '[influxdb]\nurl = "http://db"\ntoken = "hush\\n"',
        '[influxdb]\ntoken = "hush',
        '[[snmp]]\ncommunity = "hush"',
    ],
)
def test_a_secret_is_never_echoed(read, text):
    with pytest.raises(UsageError) as failure:
        read(text)
    assert "hush" not in str(failure.value)


def test_a_secret_comes_from_a_file_or_a_systemd_credential(read, tmp_path, monkeypatch):
    for name, secret in (("secrets/token", "beside\n"), ("credentials/secrets_token", "handed")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(secret)
    text = '[influxdb]\nurl = "http://db"\ntoken_file = "secrets/token"'
    assert read(text).influxdb.token.get_secret_value() == "beside"
    assert "beside" not in repr(read(text))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    assert read(text).influxdb.token.get_secret_value() == "handed"


scalars = st.one_of(st.booleans(), st.integers(-5, 10**18), st.floats(-1e300, 1e300), st.text("1a:.%s[\0 ", max_size=5))
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("address"), inner))
keys = st.sampled_from([(table, key) for table, section in SECTIONS.items() for key in section.known_keys()])


@given(keys, values)
def test_any_value_gives_a_config_or_a_clear_error(tmp_path_factory, key, value):
    (path := tmp_path_factory.getbasetemp() / "any.toml").write_text(
        toml({key[0]: {key[1]: value}} if key[0] else {key[1]: value})
    )
    try:
        outcome = load(path)
    except UsageError as error:
        outcome = error
    assert isinstance(outcome, Config) or str(outcome)


@given(st.integers(1, 10**10))
def test_a_duration_reads_back(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == pytest.approx(milliseconds / 1000)


def test_the_docs_and_the_sample_name_every_key_and_no_other(tmp_path):
    page = (REPOSITORY / "docs/configuration.md").read_text()
    documented = set(re.findall(r"^\| `([\w.\[\]]+)`", page, re.MULTILINE))
    known = {
        f"{table}.{key}".lstrip(".")
        for table, section in SECTIONS.items()
        for key, field in section.model_fields.items()
        if not field.exclude
    }
    known -= set(SECTIONS)
    assert documented == known | {f"ping.hosts[].{key}" for key in set(Host.known_keys()) - Ping.model_fields.keys()}

    sample = tomllib.loads((REPOSITORY / "docs/config.sample.toml").read_text())
    tables = [("", sample), *((name, one) for name in SECTIONS if name for one in _listed(sample[name]))]
    shown = {f"{name}.{key}".lstrip(".") for name, table in tables for key in table}
    commented = set(re.findall(r"^# (\w+) = ", (REPOSITORY / "docs/config.sample.toml").read_text(), re.MULTILINE))
    shown |= {key for key in known if commented & {(name := key.rpartition(".")[2]), f"{name}_file"}}
    assert {key if key in known else key.removesuffix("_file") for key in shown} - set(SECTIONS) == known


def test_the_sample_loads(tmp_path):
    text = (REPOSITORY / "docs/config.sample.toml").read_text()
    for name in re.findall(r'^\w+_file = "(.*?)"', text, re.MULTILINE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("listed")
    (tmp_path / "config.toml").write_text(text)
    assert load(tmp_path / "config.toml").snmp[1].auth_password.get_secret_value() == "listed"


def _listed(value):
    return value if isinstance(value, list) else [value]
