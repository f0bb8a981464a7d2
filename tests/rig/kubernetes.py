"""A real etcd, API server and controllers on loopback. There is no kubelet, so pods are admitted and never run."""

import json
import socket
import subprocess
from contextlib import ExitStack

from tests.rig.processes import Server, free_port
from tests.rig.tools import FOLDER, tool

PROGRAMS = FOLDER / "kubernetes/bin"
_TOKEN = "kubernetes-test-token"


class _Part(Server):
    def __init__(self, folder, ready, program, *arguments):
        super().__init__(folder / program)
        self._ready, self._line = ready, (PROGRAMS / program, *arguments)

    def _command(self):
        return self._line


def _listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Cluster:
    def __init__(self, folder):
        self._folder, self._kubeconfig = folder, folder / "kubeconfig"

    def __enter__(self):
        folder, store, peer, api = self._folder, free_port(), free_port(), free_port()
        subprocess.run([tool("openssl"), "genrsa", "-out", folder / "key"], check=True, capture_output=True)
        (folder / "tokens").write_text(f"{_TOKEN},tester,1,system:masters\n")
        server = {"server": f"https://127.0.0.1:{api}", "certificate-authority": str(folder / "apiserver.crt")}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": _TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **kubeconfig}))
        etcd = f"""etcd --data-dir={folder}/data --listen-peer-urls=http://127.0.0.1:{peer}
            --listen-client-urls=http://127.0.0.1:{store} --advertise-client-urls=http://127.0.0.1:{store}"""
        apiserver = f"""kube-apiserver --etcd-servers=http://127.0.0.1:{store} --cert-dir={folder}
            --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api} --endpoint-reconciler-type=none
            --token-auth-file={folder}/tokens --authorization-mode=RBAC --service-cluster-ip-range=192.0.2.0/24
            --service-account-key-file={folder}/key --service-account-signing-key-file={folder}/key
            --service-account-issuer=test --disable-admission-plugins=TaintNodesByCondition"""
        controllers = f"""kube-controller-manager --kubeconfig={self._kubeconfig} --secure-port=0 --leader-elect=false
            --controllers=statefulset,daemonset,serviceaccount"""
        with ExitStack() as stack:
            for line, ready in (
                (etcd, lambda: _listening(store)),
                (apiserver, lambda: _listening(api) and self.run("kubectl", "get", "--raw=/readyz").returncode == 0),
                (controllers, lambda: self.get("default", "serviceaccounts")),
            ):
                stack.enter_context(_Part(folder, ready, *line.split()))
            self._undo = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def run(self, program, *arguments, stdin=None):
        """kubectl or helm, which see no cluster but this one."""
        environment = {"KUBECONFIG": str(self._kubeconfig), "HOME": str(self._folder)}
        command = PROGRAMS / program, *arguments
        return subprocess.run(command, input=json.dumps(stdin), capture_output=True, text=True, env=environment)

    def output(self, *command, stdin=None):
        done = self.run(*command, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self, kind, metadata, **fields):
        self.output(
            "kubectl", "create", "-f-", stdin={"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
        )

    def get(self, namespace, kinds):
        return json.loads(self.output("kubectl", "get", kinds, "-n", namespace, "-o", "json"))["items"]
