"""The Helm chart against a real API server with Pod Security enforced. `make chart` runs this; `make test` does not."""

import base64
import itertools
import json
import re
import subprocess

import pytest
import yaml

from delaycast.config import load
from tests.rig.daemon import PROGRAM
from tests.rig.kubernetes import Cluster
from tests.rig.tools import REPOSITORY
from tests.rig.waiting import wait_for

CHART = REPOSITORY / "deploy/helm/delaycast"
NODES = ["node-a", "node-b"]
SECRETS = {
    "influxdb-token": "hush-token",
    "web-password": "hush-password",
    "notify-url": "http://127.0.0.1:9/hush",
    "community": "hush-community",
}
EXAMPLE = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/kubernetes.md").read_text(), re.DOTALL)[1])
ON_NODES = {"mode": "nodes", "shards": 1, "config": EXAMPLE["config"] | {"probe": None}}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        for name in NODES:
            running.create("Node", {"name": name})
        yield running


class Release:
    """The manual's example with these values over it, in a namespace of its own."""

    def __init__(self, cluster, level="restricted", **values):
        self.cluster, self.namespace, self.values = cluster, f"test-{next(_numbers)}", EXAMPLE | values
        cluster.create("Namespace", {"name": self.namespace, "labels": {"pod-security.kubernetes.io/enforce": level}})
        cluster.create(
            "Secret", {"name": "delaycast", "namespace": self.namespace}, stringData=SECRETS | {"spare": "x"}
        )
        wait_for(lambda: self.get("serviceaccounts"), 60)
        self.upgrade()

    def get(self, kinds):
        return self.cluster.get(self.namespace, kinds)

    def upgrade(self, **values):
        command = "helm", "upgrade", "--install", "delaycast", CHART, "-n", self.namespace, "-f", "-"
        self.cluster.output(*command, stdin=self.values | values)

    def pods(self, count):
        """As the controllers made them and Pod Security let them in."""
        return wait_for(lambda: len(found := self.get("pods")) == count and found, 60, 0.3)

    def mount(self, pod, folder):
        """Lay out /etc/delaycast as a kubelet would, and return the config's path."""
        held = {(one["kind"].lower(), one["metadata"]["name"]): one["data"] for one in self.get("secrets,configmaps")}
        (volume,) = (volume["projected"] for volume in pod["spec"]["volumes"] if "projected" in volume)
        for ((kind, source),) in map(dict.items, volume["sources"]):
            data = held[kind.lower(), source["name"]]
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                (path := folder / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(base64.b64decode(data[item["key"]]).decode() if kind == "secret" else data[item["key"]])
        return folder / "config.toml"


def options(pod):
    """What follows `run`, with the variables filled in."""
    fields = {f"metadata.labels['{key}']": value for key, value in pod["metadata"]["labels"].items()}
    if affinity := pod["spec"].get("affinity"):  # how a DaemonSet tells the scheduler its pod's node
        (term,) = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        (fields["spec.nodeName"],) = term["matchFields"][0]["values"]
    (container,) = pod["spec"]["containers"]
    variables = {one["name"]: fields[one["valueFrom"]["fieldRef"]["fieldPath"]] for one in container["env"]}
    return [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word) for word in container["args"][1:]]


def check(config, *flags):
    done = subprocess.run(
        [PROGRAM, "check", "--config-only", "--config", config, *flags], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_helm_lints_it(cluster):
    cluster.output("helm", "lint", "--strict", CHART, "--set", "image=delaycast")


def test_shards_are_restricted_and_each_has_a_volume_and_a_share(cluster, tmp_path):
    release = Release(cluster, hosts="".join(f"127.0.1.{number} # see https://wiki/?a\n" for number in range(40)))
    pods = release.pods(3)
    assert [options(pod) for pod in pods] == [[f"--shard={number}/3"] for number in range(3)]
    assert len(release.get("persistentvolumeclaims")) == 3
    config = release.mount(pods[0], tmp_path)
    shares = [re.search(r"takes (\d+) hosts? and (\d+)", check(config, *options(pod))).groups() for pod in pods]
    assert [sum(map(int, column)) for column in zip(*shares, strict=True)] == [43, 1]

    loaded = load(config)
    assert (loaded.probe, loaded.traffic.interfaces, loaded.ping.labels) == ("frankfurt", (), {"rack": "12"})
    assert (loaded.store.max_size, loaded.http.endpoint) == (8 * 2**30 * 4 // 5, ("0.0.0.0", 9437))
    secrets = loaded.influxdb.token, loaded.http.password, loaded.notify[0].url, loaded.snmp[0].community
    assert [secret.get_secret_value() for secret in secrets] == list(SECRETS.values())
    assert {path.name for path in tmp_path.glob("secrets/*/*")} == SECRETS.keys()
    assert "hush" not in json.dumps(release.get("configmaps,statefulsets,pods"))


def test_a_new_config_or_one_more_shard_rolls_the_pods(cluster):
    release = Release(cluster)

    def template(**values):
        release.upgrade(**values)
        return json.dumps(release.get("statefulsets")[0]["spec"]["template"])

    first = template()
    assert template() == first
    assert len({first, template(hosts="127.0.0.9"), template(config=EXAMPLE["config"] | {"timezone": "UTC"})}) == 3
    assert template(shards=4) != first
    assert options(release.pods(4)[3]) == ["--shard=3/4"]


@pytest.mark.parametrize(
    ("level", "values"), [("restricted", {}), ("privileged", {"hostNetwork": True, "hostPath": "/var/lib/delaycast"})]
)
def test_each_node_has_a_daemon_of_its_own_name(cluster, tmp_path, level, values):
    release = Release(cluster, level, **ON_NODES, **values)
    pods = release.pods(len(NODES))
    assert sorted(map(options, pods)) == [[f"--probe={name}"] for name in NODES]
    check(config := release.mount(pods[0], tmp_path))
    assert load(config).traffic.interfaces == (None if values else ())


def test_the_least_values_and_the_scheduling_ones_are_enough(cluster, tmp_path):
    scheduling = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"a": "b"}, "podLabels": {"c": "d"}}
    volume = {"size": "500M", "storageClassName": "fast"}
    release = Release(cluster, config={}, shards=1, volume=volume, podAnnotations={"e": "f"}, **scheduling)
    (pod,) = release.pods(1)
    assert "0/1 of delaycast takes 1 host" in check(release.mount(pod, tmp_path), *options(pod))
    assert (pod["spec"]["nodeSelector"], pod["metadata"]["labels"]["c"]) == ({"a": "b"}, "d")


def test_pod_security_is_really_enforced(cluster):
    release = Release(cluster, hostNetwork=True)
    wait_for(lambda: "violates PodSecurity" in json.dumps(release.get("events")), 60, 0.3)
    assert release.get("pods") == []
    Release(cluster, "privileged", hostNetwork=True).pods(3)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": ""}, "build deploy/Dockerfile"),
        ({"shards": 0}, "/shards"),
        ({"replicas": 2}, "replicas"),
        ({"mode": "nodes"}, "give no"),
        ({"hostPath": "/var/lib/delaycast"}, "for mode nodes"),
        ({"config": {"influxdb": {"Token": "hush"}}}, "has a secret"),
        ({"config": {"http": {"password": "hush"}}}, "has a secret"),
        ({"config": {"snmp": [{"auth-password": "hush"}]}}, "has a secret"),
        ({"config": {"snmp": [{"community": "hush"}]}}, "has a secret"),
        ({"config": {"notify": [{"url": "ntfy://hush"}]}}, "url_file"),
        ({"config": {"ping": {"hosts": ["https://me:hush@example.net"]}}}, "hosts_file"),
        ({"hosts": "https://example.net/?key=hush"}, "hosts_file"),
        ({"config": {"http": {"password_file": "secrets/web"}}}, "secrets/NAME/KEY"),
        ({"config": {"ping": {"ca_file": "ca.pem"}}}, "has no file ca.pem"),
        ({"config": {"http": {"listen": "[::]:8080"}}}, "health checks"),
        ({"config": {"http": {"listen": "127.0.0.1:9437"}}}, "health checks"),
        ({"config": {"ping": {"labels": {"country": False}}}}, "labels/country"),
    ],
)
def test_bad_values_and_secrets_are_refused(cluster, values, complaint):
    done = cluster.run("helm", "template", CHART, "-f", "-", stdin=EXAMPLE | values)
    assert (done.returncode, complaint in done.stderr, "hush" in done.stdout + done.stderr) == (1, True, False)
