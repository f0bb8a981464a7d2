"""The manual's commands for the service's store."""

from tests.systemd.machine import CLONE, HOST, STATE, documented


def test_root_imports_and_the_service_goes_on(machine):
    lines = (f"64 bytes from 127.0.0.9: icmp_seq={n} ttl=64 time={10 + n % 3}.0 ms\n" for n in range(1, 101))
    machine.write(f"{CLONE}/ping.log", "".join(f"[{1_700_000_000 + n}.0] {line}" for n, line in enumerate(lines)))
    machine.admin(documented("Import history"))
    assert len(machine.samples("web")) == 100
    machine.wait_for_samples()

    machine.output("systemctl stop delaycast")
    machine.admin(documented("Import history").replace("web", "other"))
    assert len(machine.samples("other")) == 100
    assert machine.output(f"find {STATE} ! -user delaycast") == ""
    machine.output("systemctl start delaycast")
    machine.wait_for_samples()
    assert machine.journal("--priority err") == []


def test_a_backup_of_the_running_service_restores(machine):
    machine.output("apt-get install -y sqlite3")
    saved = machine.wait_for_samples()
    machine.admin(documented("Back up"))
    assert "already exists" in machine.admin(documented("Back up"), succeeds=False)
    machine.configure(f'ping.hosts = ["{HOST}", "127.0.0.3"]')
    machine.output("systemctl reload delaycast")
    machine.wait_for_samples("127.0.0.3")
    machine.configure(f'ping.hosts = ["{HOST}"]')

    machine.admin(documented("Restore"))
    assert machine.wait_for_samples()[: len(saved)] == saved
    assert machine.samples("127.0.0.3") == []
    assert machine.journal("--priority err") == []


def test_a_renamed_target_keeps_its_history_and_model(machine, influxd, wait_for):
    def configure(host):
        login = f'username = "{influxd.username}", password = "{influxd.password}"'
        machine.configure(f'ping.hosts = [{host}]\ninfluxdb = {{ url = "{influxd.url}", {login} }}')

    def published(target):
        return influxd.query(f"SELECT rtt_ms FROM delay WHERE target = '{target}'")

    configure(f'"{HOST}"')
    machine.output("systemctl reload delaycast")
    old_points = wait_for(lambda: published(HOST), 120, 0.5)
    learnt = wait_for(lambda: (count := machine.ask(f"predict {HOST}")["samples"]) >= 10 and count, 120, 1)
    history = [row | {"target": "web"} for row in machine.samples()]

    configure(f'{{ name = "web", address = "{HOST}" }}')
    machine.admin(documented("Rename a target"))
    assert machine.wait_for_samples("web")[: len(history)] == history
    assert wait_for(lambda: published("web"), 120, 0.5)[0]["time"] > old_points[-1]["time"]
    answer = machine.ask("predict web")
    assert answer["source"] == "daemon"
    since = [row for row in machine.samples("web")[len(history) :] if row["time"] <= answer["last"]["time"]]
    # A model that had started afresh would have only these.
    assert answer["samples"] > len(since) + learnt / 2
    assert published(HOST)[: len(old_points)] == old_points

    configure('{ name = "web", address = "127.0.0.3" }')
    machine.output("systemctl reload delaycast")
    assert machine.wait_for_samples("web")[: len(history)] == history
    assert machine.ask("predict web")["samples"] > learnt


def test_reading_can_be_limited_to_a_group(machine):
    machine.admin(documented("Who can read the store"))
    assert machine.samples() == []
    machine.output("usermod --append --groups delaycast guest")
    assert machine.wait_for_samples()
