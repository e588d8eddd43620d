"""Runs the API server's pods under Docker, doing by hand what a kubelet would.

It follows a pod's image, arguments, variables, user, security context, limits and mounts, and gives
it the names of its Services. It does not enforce a NetworkPolicy.
"""

import base64
import os
import secrets
import subprocess
from contextlib import ExitStack

from support.images import call


def _bytes(quantity):
    return int(quantity[:-2]) * {"Mi": 2**20, "Gi": 2**30}[quantity[-2:]]


class DockerNode(ExitStack):
    def __init__(self, plane, folder):
        super().__init__()
        self.plane, self.folder, self.containers = plane, folder, {}
        self.network = f"arguendo-pods-{secrets.token_hex(4)}"

    def start(self):
        call("docker", "network", "create", "--internal", self.network)
        self.callback(call, "docker", "network", "rm", self.network)
        self.callback(lambda: self.containers and self.remove(*self.containers))

    def claim(self, name):
        """The folder that stands for a claim's volume."""
        assert self.plane.get("persistentvolumeclaims", name)
        (folder := self.folder / "claims" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def run(self, name):
        pod = self.plane.get("pods", name)
        for container in pod["spec"].get("initContainers", ()):
            call("docker", "run", "--rm", *self._arguments(name, pod, container))
        (container,) = pod["spec"]["containers"]
        arguments = self._arguments(name, pod, container)
        self.containers[name] = call("docker", "run", "--detach", *arguments).strip()

    def _variables(self, container):
        for variable in container["env"]:
            if "value" in variable:
                yield f"{variable['name']}={variable['value']}"
                continue
            source = variable["valueFrom"]["secretKeyRef"]
            if secret := self.plane.get("secrets", source["name"]):
                value = base64.b64decode(secret["data"][source["key"]]).decode()
                yield f"{variable['name']}={value}"
            else:
                assert source["optional"]

    def _arguments(self, name, pod, container):
        context = pod["spec"]["securityContext"]
        own, limits = container["securityContext"], container["resources"]["limits"]
        options = [
            f"--user={context['runAsUser']}:{context['runAsGroup']}",
            f"--group-add={context['fsGroup']}",
            f"--read-only={own['readOnlyRootFilesystem']}",
            f"--security-opt=no-new-privileges={not own['allowPrivilegeEscalation']}",
            *(f"--cap-drop={capability}" for capability in own["capabilities"]["drop"]),
            f"--memory={_bytes(limits['memory'])}",
            f"--cpus={min(int(limits['cpu']), os.cpu_count())}",
            *(f"--env={variable}" for variable in self._variables(container)),
            "--env=https_proxy=",  # Docker may pass on the host's, which a kubelet would not
            "--env=http_proxy=",
            "--no-healthcheck",
            f"--network={self.network}",
            *(f"--network-alias={service}" for service in self._services(pod)),
        ]
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in container["volumeMounts"]:
            volume, target = volumes[mount["name"]], mount["mountPath"]
            if "emptyDir" in volume:
                options.append(f"--tmpfs={target}:size={_bytes(volume['emptyDir']['sizeLimit'])}")
                continue
            if "projected" in volume:
                source = self.project(name)
            else:
                source = self.claim(volume["persistentVolumeClaim"]["claimName"])
                os.chown(source, 0, context["fsGroup"])
                source.chmod(0o2770)
            options.append(f"--volume={source}:{target}:{'ro' if mount.get('readOnly') else 'rw'}")
        return [*options, container["image"], *container["args"]]

    def _services(self, pod):
        ports = {
            p["name"]: p["containerPort"] for p in pod["spec"]["containers"][0].get("ports", ())
        }
        for service in self.plane.get("services"):
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items():
                # A name leads straight to the container, so the two ports must be one.
                assert all(p["port"] == ports[p["targetPort"]] for p in service["spec"]["ports"])
                yield service["metadata"]["name"]

    def project(self, name):
        """Writes the pod's projected volume, and swaps one link to it, as a kubelet does."""
        spec = self.plane.get("pods", name)["spec"]
        (volume,) = [volume["projected"] for volume in spec["volumes"] if "projected" in volume]
        contents = {}
        for source in volume["sources"]:
            if "configMap" in source:
                data = self.plane.get("configmaps", source["configMap"]["name"])["data"]
                contents |= {path: text.encode() for path, text in data.items()}
            else:
                data = self.plane.get("secrets", source["secret"]["name"])["data"]
                items = source["secret"]["items"]
                contents |= {item["path"]: base64.b64decode(data[item["key"]]) for item in items}
        home = self.folder / "projected" / name
        version = home / f"..{secrets.token_hex(4)}"
        for path, content in contents.items():
            (version / path).parent.mkdir(parents=True, exist_ok=True)
            (version / path).write_bytes(content)
            os.chown(version / path, 0, spec["securityContext"]["fsGroup"])
            (version / path).chmod(volume["defaultMode"])
        (home / "..next").symlink_to(version.name)
        (home / "..next").replace(home / "..data")
        for entry in version.iterdir():
            if not (home / entry.name).is_symlink():
                (home / entry.name).symlink_to(f"..data/{entry.name}")
        return home

    def execute(self, name, *command):
        return call("docker", "exec", self.containers[name], *command)

    def passes(self, name, probe):
        (container,) = self.plane.get("pods", name)["spec"]["containers"]
        command = ["docker", "exec", self.containers[name], *container[probe]["exec"]["command"]]
        return subprocess.run(command, capture_output=True).returncode == 0

    def address(self, name):
        template = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
        return call("docker", "inspect", "--format", template, self.containers[name]).strip()

    def remove(self, *names):
        call("docker", "rm", "--force", *(self.containers.pop(name) for name in names))
