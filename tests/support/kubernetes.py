"""A real Kubernetes control plane on loopback, with no node: it admits pods and runs none."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
from contextlib import ExitStack, suppress
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from support.deployment import eventually, free_ports
from support.images import ROOT, call

CHART = ROOT / "deploy/helm/arguendo"
TOOLS = ("helm", "etcd", "kube-apiserver", "kube-controller-manager")
NAMESPACE = "study"
_GROUPS = {"statefulsets": "apis/apps/v1", "networkpolicies": "apis/networking.k8s.io/v1"}


def tool(name):
    return shutil.which(name, path=f"{ROOT / '.cache/kubernetes/bin'}:{os.environ['PATH']}")


class ControlPlane(ExitStack):
    """Has one namespace, which enforces the restricted Pod Security level."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self._token = folder, secrets.token_hex()
        self._kubeconfig, self._ca = folder / "kubeconfig", folder / "apiserver.crt"

    def start(self):
        folder, (clients, peers, port) = self.folder, free_ports(3)
        store, self._url = f"http://127.0.0.1:{clients}", f"https://127.0.0.1:{port}"
        (folder / "tokens.csv").write_text(f"{self._token},tester,1,system:masters\n")
        call(
            "openssl",
            "ecparam",
            "-name",
            "prime256v1",
            "-genkey",
            "-out",
            "accounts.key",
            cwd=folder,
        )
        cluster = {"server": self._url, "certificate-authority": str(self._ca)}
        context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        self._kubeconfig.write_text(json.dumps(kubeconfig))
        self._spawn(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=f"http://127.0.0.1:{peers}",
        )
        server = self._spawn(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",  # it would not take a loopback address
            secure_port=port,
            cert_dir=folder,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer="test",
            service_account_key_file=folder / "accounts.key",
            service_account_signing_key_file=folder / "accounts.key",
            service_cluster_ip_range="10.96.0.0/24",
        )

        def is_ready():
            assert server.poll() is None, (folder / "kube-apiserver.log").read_text()
            with suppress(OSError):
                return self.request("GET", "readyz")[0] == 200

        eventually(is_ready, seconds=240)
        self._spawn(
            "kube-controller-manager",
            kubeconfig=self._kubeconfig,
            controllers="statefulset,serviceaccount",
            leader_elect="false",
            secure_port=0,
        )
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        namespace = {"metadata": {"name": NAMESPACE, "labels": labels}}
        assert self.request("POST", "api/v1/namespaces", namespace)[0] == 201
        eventually(lambda: self.get("serviceaccounts", "default"))

    def _spawn(self, name, **flags):
        command = [tool(name), *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())]
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = self.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env={}))
        self.callback(process.kill)
        return process

    def request(self, method, path, body=None):
        """The status, and the text of the answer."""
        trusting = HTTPSHandler(context=ssl.create_default_context(cafile=self._ca))
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self._url}/{path}", data, headers, method=method)
        try:
            with build_opener(ProxyHandler({}), trusting).open(request, timeout=60) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as error:
            return error.status, error.read().decode()

    def send(self, method, kind, name="", body=None):
        group = _GROUPS.get(kind, "api/v1")
        return self.request(method, f"{group}/namespaces/{NAMESPACE}/{kind}/{name}", body)

    def get(self, kind, name=""):
        """One object or None, or with no name all of that kind."""
        status, text = self.send("GET", kind, name)
        if status == 404:
            return None
        return json.loads(text) if name else json.loads(text)["items"]

    def helm(self, *arguments):
        environment = {"HOME": str(self.folder), "KUBECONFIG": str(self._kubeconfig)}
        return call(tool("helm"), *arguments, env=environment)

    def release(self, name, values):
        """Installs the chart, or upgrades it."""
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(values))
        return self.helm("upgrade", "--install", name, CHART, "--values", path)
