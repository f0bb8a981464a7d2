"""The running service: its sandbox, its signals and its journal."""

import re

from tests.rig.receivers import Mailbox
from tests.systemd.machine import CONFIG, HOST, STATE, documented
from tests.web.client import get, login

CAP_NET_RAW = 1 << 13


def test_systemd_finds_the_unit_sound_and_tight(machine):
    assert machine.admin("sudo systemd-analyze verify --recursive-errors=no delaycast.service") == ""
    report = machine.output("systemd-analyze security delaycast")
    assert float(re.search(r"exposure level for delaycast.service: ([\d.]+)", report)[1]) <= 2.0


def test_any_user_gets_the_forecast_whether_it_runs_or_was_stopped_or_killed(machine):
    for ending in ("systemctl stop delaycast", "systemctl kill --signal KILL delaycast; systemctl stop delaycast"):
        # The long time-out keeps the last sample fresh, however slowly the test runs.
        machine.configure(f'ping = {{ hosts = ["{HOST}"], interval = "200ms", timeout = "1m" }}')
        machine.output("systemctl restart delaycast")
        stored = machine.wait_for_samples()
        assert machine.ask(f"predict {HOST}")["source"] == "daemon"
        machine.output(ending)
        answer = machine.ask(f"predict {HOST}")
        assert answer["source"] == "daemon"
        assert answer["forecasts"][0]["forecast"] > 0
        assert machine.samples()[: len(stored)] == stored
        assert not machine.ask("status")["running"]
    assert machine.run(f"touch {STATE}/delaycast.db || touch {STATE}/new || cat {CONFIG}", "guest").returncode


def test_the_sandbox_allows_mail_and_the_page_with_their_secrets(machine, wait_for):
    with Mailbox() as mailbox:
        machine.write("/etc/delaycast/secrets/on-call", mailbox.url())
        machine.write("/etc/delaycast/secrets/web", "sesame")
        machine.configure("""
            incidents = { hold = "1s" }
            notify = [{ url_file = "secrets/on-call" }]
            http = { password_file = "secrets/web" }
            ping = { service_interval = "200ms", hosts = [{ name = "shop", address = "tcp://127.0.0.1:9" }] }
        """)
        machine.output("systemctl restart delaycast")
        assert wait_for(lambda: mailbox.mails, 120)[0]["Subject"] == "shop is down"
    assert get("/api/incidents").status == 401
    wait_for(lambda: get("/api/incidents", **login("sesame")).json.get("incidents"), 120, 0.5)
    assert get("/api/report", **login("sesame")).status == 200


def test_the_sandbox_allows_the_whole_job_and_one_capability(machine, veth, responder, wait_for):
    address, source = responder.address(1), responder.sources[4][1]
    machine.output(f"echo {address} named.test >>/etc/hosts")
    machine.configure(f"""
        traffic = {{ interfaces = ["{veth.name}"], interval = "200ms" }}
        http = {{ listen = "127.0.0.1:9437" }}
        [ping]
        interval = "50ms"
        service_interval = "200ms"
        hosts = [
            "::1",
            {{ address = "named.test", interface = "{responder.device}", source = "{source}" }},
            {{ name = "own", address = "http://127.0.0.1:9437/healthz", interface = "lo", dscp = 46 }},
        ]
    """)
    machine.output("systemctl restart delaycast")
    for target in ("named.test", "::1", "own", veth.name):
        machine.wait_for_samples(target)
    assert {request.source for request in responder.requests(address)} == {source}
    assert '"speed": 10000000000' in machine.output(f"delaycast traffic {veth.name} --json", "guest")

    pid = machine.unit("MainPID")
    status = dict(line.split(":", 1) for line in machine.output(f"cat /proc/{pid}/status").splitlines())
    assert status["Uid"].split() == [machine.output("id -u delaycast")] * 4
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {CAP_NET_RAW}
    assert status["Seccomp"].strip() == "2"
    inside = f"nsenter --mount --target {pid} runuser -u delaycast --"
    private = machine.output(f"{inside} mktemp")
    assert machine.run(f"test -e {private}").returncode

    wait_for(lambda: any(entry["trainings"] for entry in machine.ask("status")["targets"]), 180, 1)
    (trainer,) = set(machine.output("cat /sys/fs/cgroup/system.slice/delaycast.service/cgroup.procs").split()) - {pid}
    fields = machine.output(f"cat /proc/{trainer}/stat").rpartition(")")[2].split()
    nice, policy = int(fields[16]), int(fields[38])
    assert (nice, policy) == (19, 3)

    machine.output("systemctl stop delaycast")
    assert (machine.unit("Result"), machine.unit("ExecMainStatus")) == ("success", "0")
    assert machine.journal()[-1] == "stopped"
    assert machine.journal("--priority err") == []


def test_reload_applies_a_good_config_and_refuses_a_bad_one(machine, wait_for):
    pid = machine.unit("MainPID")
    machine.configure(f'ping.hosts = ["{HOST}", "127.0.0.3", "127.0.0.4"]')
    machine.admin(documented("Configure and reload"))
    machine.wait_for_samples("127.0.0.3")
    wait_for(lambda: machine.unit("StatusText") == "watching 3 hosts")

    machine.configure('forecast.model = "naive"')
    machine.admin("sudo systemctl reload delaycast")
    wait_for(lambda: "only with a restart" in machine.unit("StatusText"))

    machine.configure('ping.intervall = "1s"')
    machine.admin("sudo systemctl reload delaycast", succeeds=False)
    assert any(CONFIG in line and "did you mean 'interval'" in line for line in machine.journal("--priority err"))
    machine.wait_for_samples("127.0.0.3")
    assert (machine.unit("MainPID"), machine.unit("ActiveState")) == (pid, "active")

    machine.admin("sudo systemctl restart delaycast", succeeds=False)
    assert (machine.unit("SubState"), machine.unit("ExecMainStatus")) == ("failed", "2")


def test_a_hung_or_killed_daemon_is_restarted(machine, wait_for):
    assert machine.unit("WatchdogUSec") == "1min"
    machine.write("/etc/systemd/system/delaycast.service.d/quick.conf", "[Service]\nWatchdogSec=10\nRestartSec=0\n")
    machine.output("systemctl daemon-reload; systemctl restart delaycast")
    fed = machine.unit("WatchdogTimestampMonotonic")
    machine.wait_for_samples()
    wait_for(lambda: machine.unit("WatchdogTimestampMonotonic") != fed)

    for restarts, signal in enumerate(("STOP", "KILL"), start=1):
        pid = machine.unit("MainPID")
        machine.output(f"kill -{signal} {pid}")
        machine.wait_for_restart(pid)
        machine.wait_for_samples()
        assert machine.unit("NRestarts") == str(restarts)
    assert "Watchdog timeout" in machine.output("journalctl -b -u delaycast")
    assert any("most recent call first" in line for line in machine.journal())


def test_secrets_reach_the_service_and_check_but_no_user(machine, influxd, wait_for):
    machine.admin(documented("Secrets"), stdin=f"{influxd.password}\n")
    machine.configure(f"""
        ping.hosts = ["{HOST}"]
        influxdb = {{ url = "{influxd.url}", username = "{influxd.username}", password_file = "secrets/influx-token" }}
    """)
    machine.admin("sudo systemctl restart delaycast")
    wait_for(lambda: influxd.query("SELECT rtt_ms FROM delay"), 120, 0.5)
    assert "takes writes" in machine.admin(documented("Configure and reload"))
    wait_for(lambda: any(line.startswith("reloaded") for line in machine.journal()))

    machine.output(f"cp /etc/delaycast/secrets/{{influx-token,new}}; sed -i s/influx-token/new/ {CONFIG}")
    machine.admin("sudo systemctl reload delaycast", succeeds=False)
    assert any("cannot read /etc/delaycast/secrets/new" in line for line in machine.journal())
    machine.admin("sudo systemctl restart delaycast")

    for file in ("/etc/delaycast/secrets/influx-token", "/run/credentials/delaycast.service/secrets_influx-token"):
        assert "Permission denied" in machine.run(f"cat {file}", "guest").stderr
    assert machine.run(f"grep -r {influxd.password} {STATE}").returncode == 1
    assert influxd.password not in machine.output("journalctl; systemctl show delaycast")


def test_the_journal_has_plain_lines_and_a_lasting_fault_once(machine, wait_for):
    machine.configure(f'ping.hosts = ["{HOST}"]\ninfluxdb.url = "http://127.0.0.1:8086"')
    machine.output("systemctl reload delaycast")
    (fault,) = wait_for(lambda: machine.journal("--priority err"), 120, 0.5)
    assert "InfluxDB" in fault
    enough = len(machine.samples()) + 10
    wait_for(lambda: len(machine.samples()) >= enough, 120, 1)

    assert machine.journal("--priority err") == [fault]
    assert machine.journal("--priority info..info")[0] == f"watching 2 hosts; the store is in {STATE}"
    assert not [line for line in machine.journal("--all") if re.search(r"^<\d>|^\d{4}-|\x1b", line)]
