"""What prepare.sh makes, and what Compose and the daemon make of it. No container is started."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from delaycast.config import load
from tests.deploy.grafana import DEPLOY
from tests.rig.daemon import Daemon
from tests.rig.tools import FOLDER, REPOSITORY, tool

SETTINGS = ("GRAFANA_PORT", "INFLUXDB_PORT", "INFLUXDB_RETENTION", "COMPOSE_PROJECT_NAME")


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """The folder as a fresh clone has it."""
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("local", ".env"))


def prepare(deploy, *hosts, **environment):
    command = deploy / "prepare.sh", *hosts
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, umask=0o077)


def secrets(deploy):
    return {path.name: path.read_text() for path in (deploy / "local/secrets").iterdir()}


def config(deploy, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(deploy / "local/secrets"))
    return load(deploy / "local/config/config.toml")


def compose_config(deploy):
    docker = shutil.which("docker")
    if docker and subprocess.run([docker, "compose", "version"], capture_output=True).returncode == 0:
        command = [docker, "compose"]
    else:
        command = [tool("docker-compose")]
    # Debian's is a Python program, whose modules were unpacked beside it.
    environment = os.environ | {"PYTHONPATH": str(FOLDER / "docker-compose/usr/lib/python3/dist-packages")}
    done = subprocess.run([*command, "config"], cwd=deploy, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)


def mounted(service):
    """The source of each of a service's mounts by its place in the container, from either form that Compose prints."""
    pairs = (
        mount.split(":")[:2] if isinstance(mount, str) else (mount["source"], mount["target"])
        for mount in service["volumes"]
    )
    return {target: source for source, target in pairs}


def test_compose_accepts_it_and_publishes_only_on_loopback(deploy):
    prepare(deploy, GRAFANA_PORT="3100")
    services = compose_config(deploy)["services"]
    published = {
        port.removesuffix("/tcp") if isinstance(port, str) else "{host_ip}:{published}:{target}".format(**port)
        for service in services.values()
        for port in service.get("ports", [])
    }
    assert published == {"127.0.0.1:3100:3000", "127.0.0.1:8086:8086"}
    for name in ("delaycast", "grafana"):
        assert services[name]["depends_on"]["influxdb"]["condition"] == "service_healthy"


def test_each_service_is_given_the_files_that_it_reads_and_no_secret_in_its_environment(deploy):
    prepare(deploy)
    model = compose_config(deploy)
    assert {Path(secret["file"]) for secret in model["secrets"].values()} == set((deploy / "local/secrets").iterdir())
    for name, service in model["services"].items():
        folders = [Path(source) for source in mounted(service).values() if source.startswith("/")]
        assert all(folder.is_dir() for folder in folders)
        texts = [path.read_text() for folder in folders for path in folder.rglob("*") if path.is_file()]
        read = re.findall(r'(?:/run/secrets/|_file = ")(\w+)(?![\w.])', "".join([*texts, str(service["environment"])]))
        assert set(read) == {secret["source"] for secret in service["secrets"]}, name
    assert not [secret for secret in secrets(deploy).values() if secret in str(model)]


def test_urls_go_into_the_hosts_file_whole(deploy, monkeypatch):
    assert prepare(deploy, "tcp://[::1]:22", "https://me:a\\nb@example.net/?a=1&b=2,3").returncode == 0
    secure = config(deploy, monkeypatch).services[1].service
    assert (secure.login, secure.query) == (b"me:a\\nb", "a=1&b=2,3")
    refused = prepare(deploy, "htps://me:sesame@example.net")
    assert (refused.returncode, "sesame" in refused.stderr) == (2, False)


def test_passwords_are_random_private_and_kept(deploy, tmp_path):
    other = shutil.copytree(deploy, tmp_path / "other")
    prepare(deploy), prepare(other)
    first = secrets(deploy)
    assert len({*first.values(), *secrets(other).values()}) == 10
    assert all(re.fullmatch(r"[0-9a-f]{48}", secret) for secret in first.values())
    assert (deploy / "local").stat().st_mode & 0o777 == 0o700
    assert all(path.stat().st_mode & 0o004 for path in (deploy / "local").rglob("*"))
    prepare(deploy)
    assert secrets(deploy) == first


def test_git_ignores_all_that_is_generated(deploy, tmp_path):
    shutil.copy(REPOSITORY / ".gitignore", tmp_path)
    subprocess.run([tool("git"), "init", "--quiet", tmp_path], check=True)
    listing = tool("git"), "-C", tmp_path, "ls-files", "--others", "--exclude-standard"
    before = subprocess.check_output(listing)
    assert prepare(deploy).returncode == 0
    assert subprocess.check_output(listing) == before


def test_hosts_are_added_once_and_edits_are_kept(deploy, monkeypatch):
    prepare(deploy, "127.0.0.2", "::1", INFLUXDB_PORT="8186")
    for name, edit in (("hosts.txt", "127.0.0.3"), ("config.toml", '[store]\nretention = "1d"\n')):
        with (deploy / "local/config" / name).open("a") as file:
            file.write(edit)
    prepare(deploy, "127.0.0.4", "127.0.0.2")
    loaded = config(deploy, monkeypatch)
    assert [host.target for host in loaded.hosts] == ["127.0.0.2", "::1", "127.0.0.3", "127.0.0.4"]
    assert (loaded.probe, loaded.store.retention) == (socket.gethostname(), 86400)
    assert loaded.influxdb.url == "http://127.0.0.1:8186"


@pytest.mark.parametrize("argument", ["--help", "ftp://localhost/", "a b", ""])
def test_what_is_no_host_changes_nothing(deploy, argument):
    done = prepare(deploy, "127.0.0.2", argument)
    assert (done.returncode, (deploy / "local").exists()) == (2, False)
    assert "Usage" in done.stderr


def test_the_daemon_delivers_with_the_generated_login_and_passes_its_health_check(
    deploy, netns, influxd, tmp_path, wait_for
):
    prepare(deploy, "127.0.0.2", INFLUXDB_PORT=str(influxd.port))
    influxd.query(f"CREATE USER delaycast WITH PASSWORD '{secrets(deploy)['influxdb_writer']}'")
    influxd.query("GRANT WRITE ON delaycast TO delaycast")
    check = yaml.safe_load((deploy / "compose.yaml").read_text())["services"]["delaycast"]["healthcheck"]["test"]
    with Daemon(tmp_path / "daemon") as daemon:
        daemon.config = deploy / "local/config/config.toml"
        health = daemon.program.with_name(check[1]), *check[2:]
        assert subprocess.run(health, capture_output=True).returncode == 1
        daemon.start(environment={"CREDENTIALS_DIRECTORY": str(deploy / "local/secrets")})
        (row,) = wait_for(lambda: influxd.query("SELECT rtt_ms, probe, target FROM delay LIMIT 1"), 60)
        assert (row["probe"], row["target"]) == (socket.gethostname(), "127.0.0.2")
        wait_for(lambda: subprocess.run(health, capture_output=True).returncode == 0, 60)


@pytest.mark.parametrize(
    ("compose", "engine", "afresh"),
    [("1.29.2", "28.1.1", True), ("1.29.2", "20.10.24+dfsg1", False), ("2.40.0", "28.1.1", False)],
)
def test_compose_1_is_never_asked_to_recreate_a_container_on_a_new_engine(deploy, tmp_path, compose, engine, afresh):
    stand_ins = {
        "docker": f'[ "$1" = version ] && echo {engine}',
        "docker-compose": f'echo "$*" >>{tmp_path}/calls; [ "$1" != version ] || echo {compose}',
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    subprocess.run([deploy / "up.sh"], env=os.environ | {"PATH": f"{tmp_path}:{os.defpath}"}, check=True)
    steps = re.findall(r"^(?:build|down|up).*", (tmp_path / "calls").read_text(), re.MULTILINE)
    assert steps == ["build", *["down"] * afresh, "up --detach"]


def test_the_image_runs_nothing_once_its_interpreter_has_a_capability():
    steps = re.findall(r"^(?:RUN|    &&) (\S+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    assert steps.index("setcap") == len(steps) - 1
