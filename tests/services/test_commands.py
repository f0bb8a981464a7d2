"""Services in the daemon and the commands."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.daemon.checks import LISTEN, get
from tests.rig.daemon import influx_table
from tests.rig.services import DNS, HTTP, HTTPS

PRIVATE = f"https://127.0.0.1:{HTTPS}/private"
TYPED = PRIVATE.replace("//", "//me:hunter2@") + "?token=sesame"
UNPRIVILEGED = ("setpriv", "--bounding-set", "-net_raw")


def test_a_daemon_of_services(daemon, nginx, dnsmasq, influxd, wait_for):
    broken, tcp = f"http://127.0.0.1:{HTTP}/broken", f"tcp://127.0.0.1:{HTTP}"
    hosts = [TYPED, broken, tcp, {"name": "resolver", "address": f"dns://127.0.0.1:{DNS}/web.test"}]
    ping = {"hosts": hosts, "service_interval": "200ms", "ca_file": nginx.ca_file}
    tables = {"incidents": {"hold": "500ms"}, "http": {"listen": LISTEN}, "influxdb": influx_table(influxd)}
    daemon.configure(ping=ping, **tables)
    daemon.prefix, said = UNPRIVILEGED, []

    def output(*arguments):
        done = daemon.command(*arguments)
        said.append(done.stdout + done.stderr)
        return said[-1]

    assert "ok    services: 4 services every 200" in output("check")
    daemon.start()
    wait_for(lambda: "HTTP status 503" in daemon.log, 60)
    status = json.loads(output("status", "--json"))
    entries = {entry["target"]: entry for entry in status["targets"]}
    assert entries.keys() == {PRIVATE, broken, tcp, "resolver"}
    assert (entries[broken]["state"], entries[broken]["loss_reason"]) == ("down", "HTTP status 503")
    assert f"{broken} is down: HTTP status 503" in [one["summary"].rstrip(".") for one in status["incidents"]]
    assert entries[PRIVATE]["connect"] > 0 < entries[PRIVATE]["tls"]
    assert entries[tcp]["tls"] is None
    assert "is failing: HTTP status 503" in output("predict", broken)
    assert "from the daemon" in output("predict", f"{tcp}/")
    assert PRIVATE in output("predict", "web", TYPED)
    assert PRIVATE in output(TYPED)
    assert "TLS" in output("predict", TYPED)
    for command in (["status", "--json"], ["export"], ["report"], ["silence", "--for", "1h"]):
        assert PRIVATE in output(*command, TYPED)
    assert f"there is no {PRIVATE}/other" in output("export", TYPED.replace("?", "/other?"))
    said += [get(path)[1] for path in ("/metrics", "/api/overview", f"/api/target?target={PRIVATE}")]
    assert json.loads(said[-1])["series"][0]["tls"] > 0
    assert wait_for(lambda: influxd.query(f"SELECT rtt_ms FROM delay WHERE target = '{PRIVATE}'"), 30)
    assert daemon.stop() == 0

    assert f"Renamed {PRIVATE} to shop" in output("rename", TYPED, "shop")
    assert "Deleted shop" in output("forget", TYPED, "--yes")
    everything = "".join([*said, daemon.log]).encode() + b"".join(path.read_bytes() for path in daemon.state.iterdir())
    assert not [secret for secret in (b"hunter2", b"sesame", b"bWU6") if secret in everything]


def test_servers_that_refuse_are_not_blamed_on_the_uplink(daemon, nginx, wait_for):
    hosts = ["tcp://127.0.0.1:9", f"http://127.0.0.1:{HTTP}/broken", f"https://127.0.0.1:{HTTPS}"]
    daemon.configure(ping={"hosts": hosts, "interval": "100ms"}, incidents={"hold": "1s"})
    daemon.start()
    reasons = "connection refused", "HTTP status 503", "untrusted certificate"
    wait_for(lambda: all(reason in daemon.output("incidents", "--json") for reason in reasons), 60)
    assert "uplink" not in daemon.output("incidents", "--json")


def test_a_name_passes_between_a_ping_and_a_service_on_reload(daemon, nginx, wait_for):
    def watch(address):
        daemon.configure(ping={"hosts": [{"name": "web", "address": address, "interval": "100ms"}]})

    watch("127.0.0.1")
    daemon.start()
    for address, timed in ((f"http://127.0.0.1:{HTTP}", True), ("127.0.0.1", False)):
        watch(address)
        daemon.reload()
        entry = wait_for(lambda timed=timed: bool((now := daemon.status()["web"])["connect"]) == timed and now, 30)
        wait_for(lambda entry=entry: daemon.status()["web"]["samples"] > entry["samples"] + 3, 30)
    assert "error" not in daemon.log


def test_predict_probes_gently_and_gives_the_reason(daemon, nginx):
    daemon.configure(ping={"ca_file": nginx.ca_file})
    daemon.prefix = UNPRIVILEGED
    with ThreadPoolExecutor() as pool:
        good, bad = pool.map(lambda url: daemon.command("predict", url, "--json"), [TYPED, TYPED + "x"])
    document = json.loads(good.stdout)
    assert (document["target"], document["source"]) == (PRIVATE, "live")
    assert document["forecasts"][0]["forecast"] > 0 < document["tls"]
    assert 3 <= sum(uri.endswith("sesame") for _, _, uri, *_ in nginx.requests()) <= 11
    assert (bad.returncode, "HTTP status 403" in bad.stderr, "sesame" in bad.stderr) == (1, True, False)


def test_too_few_descriptors_are_refused_with_the_fix(daemon):
    daemon.configure(ping={"hosts": ["tcp://127.0.0.1:9"], "interval": "100ms", "timeout": "1m"})
    daemon.prefix = ("prlimit", "--nofile=300:300")
    done = daemon.command("run", "--duration", "1s")
    assert (done.returncode, "ulimit -n" in done.stderr) == (1, True)


def test_pings_alone_load_none_of_it():
    code = """if True:
        import sys, delaycast.daemon.runner, delaycast.config as config, delaycast.sources as sources
        sources.source_types(config.load(None))
        print([name for name in sys.modules if name.startswith("delaycast.sources.services")])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
