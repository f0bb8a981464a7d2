"""systemd/install.sh, on a minimal Debian."""

import base64

import pytest

from tests.store.frozen import RELEASED
from tests.systemd.machine import CLONE, CONFIG, HOST, STATE, documented

SETTINGS = "find /etc/delaycast -printf '%p %m %u %g %T@\\n' -type f -exec cat {} ';'"
UNIT = "systemd/delaycast.service"
STAND_IN = r"[Service]\nExecStart=\nType=exec\nExecStart=sleep infinity\nWatchdogSec=0\n"
"""Makes the installed version one that, like those that wrote format 1, migrates nothing."""
NEW_VERSION = "sed -i 's/^version = .*/version = \"99.0\"/' pyproject.toml"


def installed_state(machine):
    return machine.output(f"{SETTINGS}; ls /opt/delaycast; delaycast --version; systemctl cat delaycast")


def test_one_command_gives_a_service_that_starts_at_boot(first_install, machine):
    assert "is running" in (first_install / "output").read_text()
    machine.wait_for_samples("localhost")
    assert {entry["target"] for entry in machine.ask("status")["targets"]} == {HOST, "localhost"}
    assert f"state folder: {STATE}" in machine.admin(f"sudo delaycast check --config {CONFIG}")

    machine.output(f"rm -r {CLONE}")
    machine.write("/tmp/rtt.csv", "rtt_ms\n" + "10\n12\n11\n" * 100)
    machine.output("delaycast backtest /tmp/rtt.csv --plot plot.png; grep -q PNG plot.png", "guest")
    complete = """
        . /usr/local/share/bash-completion/completions/delaycast
        COMP_WORDS=(delaycast predict local) COMP_CWORD=2
        _delaycast_completion delaycast
        echo "${COMPREPLY[@]}"
    """
    assert machine.output(complete, "guest") == "localhost"


def test_bad_usage_changes_nothing(machine):
    before = installed_state(machine)
    for command, message in {
        "systemd/install.sh": "needs root",
        "sudo sh systemd/install.sh --purge": "unknown option",
        "sudo systemd/install.sh 'one two'": "not an address",
        "sudo systemd/install.sh --uninstall web": "takes no hosts",
        "sudo flock /run/delaycast-install.lock systemd/install.sh": "another install.sh",
    }.items():
        assert message in machine.admin(command, succeeds=False)
    assert installed_state(machine) == before


def test_an_upgrade_replaces_the_program_and_unit_and_nothing_else(machine):
    machine.output(f"echo '# mine' >>{CONFIG}; echo secret >/etc/delaycast/secrets/mine")
    settings, history, pid = machine.output(SETTINGS), machine.wait_for_samples(), machine.unit("MainPID")
    machine.admin(f"{NEW_VERSION}; sed -i 's/^Description=.*/Description=New/' {UNIT}")

    assert "Not adding 127.0.0.9" in machine.admin(f"{documented('Upgrade').strip()} 127.0.0.9")
    assert machine.output("delaycast --version", "guest") == "delaycast 99.0"
    assert machine.unit("Description") == "New"
    assert machine.unit("MainPID") != pid
    assert machine.wait_for_samples()[: len(history)] == history
    assert machine.output(SETTINGS) == settings
    assert len(machine.output("find /opt/delaycast -mindepth 1 -maxdepth 1 -type d").split()) == 1


@pytest.mark.parametrize(
    ("breakage", "message", "interrupts"),
    [
        pytest.param("sed -i 's/\"numpy>=/&99/' pyproject.toml", "pip failed", False, id="build"),
        pytest.param(f"echo 'bogus = 1' | sudo tee -a {CONFIG}", "unknown key 'bogus'", False, id="config"),
        pytest.param(f"sed -i 's/AF_INET AF_INET6 //' {UNIT}", "cannot open an IPv4 ICMP socket", True, id="start"),
    ],
)
def test_a_failed_upgrade_leaves_the_old_version_running(machine, breakage, message, interrupts):
    machine.admin(f"{NEW_VERSION}; {breakage}")
    before, pid = installed_state(machine), machine.unit("MainPID")
    assert message in machine.admin(documented("Upgrade"), succeeds=False)
    assert installed_state(machine) == before
    assert (machine.unit("MainPID") != pid) == interrupts
    machine.wait_for_samples()


def test_a_store_is_migrated_only_once_an_upgrade_has_succeeded(machine):
    frozen = base64.b64encode((RELEASED / "format-1.db.gz").read_bytes()).decode()
    machine.write("/tmp/frozen", frozen)
    machine.output("apt-get install -y sqlite3")
    machine.output(f"""
        systemctl stop delaycast
        rm {STATE}/*
        base64 -d /tmp/frozen | gunzip | install -o delaycast -g delaycast -m 644 /dev/stdin {STATE}/delaycast.db
        printf '{STAND_IN}' | tee -a /opt/delaycast/current/*.service /usr/local/lib/systemd/system/delaycast.service
        systemctl daemon-reload
        systemctl start delaycast
    """)
    version = f"sqlite3 -readonly {STATE}/delaycast.db 'PRAGMA user_version'"
    # The new version starts and runs for a while, and only then fails.
    machine.admin(f"cp {UNIT} /tmp/unit; sed -i \"s|^ExecStart=.*|&\\nExecStartPost=sh -c 'sleep 5; false'|\" {UNIT}")
    assert "did not start" in machine.admin(documented("Upgrade"), succeeds=False)
    assert machine.output(version) == "1"

    machine.admin(f"cp /tmp/unit {UNIT}; {documented('Upgrade')}")
    assert machine.output(version) == "2"
    assert machine.samples("web")
    machine.wait_for_samples()


def test_an_upgrade_leaves_a_stopped_service_stopped(machine):
    machine.output("systemctl disable --now delaycast")
    assert "delaycast 99.0 is installed" in machine.admin(f"{NEW_VERSION}; {documented('Upgrade')}")
    assert (machine.unit("ActiveState"), machine.unit("UnitFileState")) == ("inactive", "disabled")


def test_a_first_install_with_a_bad_host_leaves_no_config_to_block_the_next(machine):
    machine.admin(f"{documented('Uninstall')}sudo rm -r /etc/delaycast")
    assert "give each host as" in machine.admin("sudo systemd/install.sh 'a/b&c'", succeeds=False)
    assert machine.output("find /etc/delaycast /opt /usr/local/bin ! -type d") == ""
    assert "sesame" not in machine.admin("sudo systemd/install.sh 'http://me:sesame@[::1]:9/?a&b' tcp://127.0.0.1:9")
    assert '"http://me:sesame@[::1]:9/?a&b"' in machine.output(f"cat {CONFIG}")
    assert "sesame" not in "".join(machine.journal())


def test_uninstall_keeps_config_and_data_for_the_next_install(machine):
    settings, history = machine.output(SETTINGS), machine.wait_for_samples()
    for _ in range(2):
        machine.admin(documented("Uninstall"))
    assert (machine.unit("LoadState"), machine.unit("MainPID")) == ("not-found", "0")
    assert machine.output("find /opt /usr/local /etc/systemd -name '*delaycast*'") == ""
    assert machine.output(SETTINGS) == settings

    machine.admin("sudo systemd/install.sh")
    assert machine.wait_for_samples()[: len(history)] == history
    assert machine.unit("UnitFileState") == "enabled"
