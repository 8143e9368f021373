"""Looking at the lab's cluster and running pods on it, for the demo and the tests."""

from __future__ import annotations

import base64
import contextlib
import json
import secrets
import ssl
import urllib.request
from dataclasses import dataclass
from typing import Any

from .settings import API_SERVER, KUBECONFIG, KUBERNETES, POD_IMAGE, WORK_DIRECTORY, LabError
from .shell import run_command, wait_until

COLLECTION_PATHS = {"node": "/api/v1/nodes", "pod": "/api/v1/namespaces/default/pods"}


def run_kubectl(*arguments: str, stdin: str = "") -> str:
    options = (f"--kubeconfig={KUBECONFIG}", f"--cache-dir={WORK_DIRECTORY}/kubectl")
    return run_command(KUBERNETES / "bin" / "kubectl", *options, *arguments, stdin=stdin)


def get_object(*arguments: str) -> Any:
    """Return the result of `kubectl get`. Tests poll single Nodes and pods, so those are read without a process."""
    if len(arguments) == 2 and arguments[0] in COLLECTION_PATHS:
        return _request_object(f"{COLLECTION_PATHS[arguments[0]]}/{arguments[1]}")
    return json.loads(run_kubectl("get", *arguments, "--output=json"))


def _request_object(path: str) -> Any:
    config = json.loads(KUBECONFIG.read_text())
    authority = base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
    headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
    request = urllib.request.Request(API_SERVER + path, headers=headers)
    handler = urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=authority))
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), handler).open(
            request, timeout=30
        ) as response:
            result = json.load(response)
    except OSError as error:
        raise LabError(f"GET {path} failed: {error}") from error
    result["metadata"].pop("managedFields", None)  # as kubectl does
    return result


def create_object(manifest: dict[str, Any]) -> None:
    run_kubectl("create", "--filename=-", stdin=json.dumps(manifest))


def list_ready_nodes() -> set[str]:
    return {
        node["metadata"]["name"]
        for node in get_object("nodes")["items"]
        if not node["spec"].get("taints")
        and any(
            condition["type"] == "Ready" and condition["status"] == "True"
            for condition in node["status"].get("conditions", [])
        )
    }


def get_device_counts(node: str, field: str = "allocatable") -> dict[str, int]:
    return {name: int(count) for name, count in get_object("node", node)["status"][field].items() if "/" in name}


def wait_for_devices(node: str, expected: dict[str, int]) -> None:
    def has_expected_counts() -> bool:
        allocatable = get_device_counts(node)
        if any(allocatable.get(name, 0) != count for name, count in expected.items()):
            raise LabError(f"its allocatable devices are {allocatable}")
        return True

    wait_until(f"{node} to advertise {expected}", has_expected_counts, timeout=90, interval=0.5)


@dataclass(frozen=True)
class Pod:
    """A pod that sleeps until it is deleted. As a context manager, it is running inside the block."""

    name: str

    @classmethod
    def create(cls, node: str, limits: dict[str, int], *, container: dict[str, Any] | None = None, **spec: Any) -> Pod:
        pod = cls(f"{node}-{secrets.token_hex(3)}")
        main = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never", "resources": {"limits": limits}}
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "containers": [{**main, **(container or {})}],
            **spec,
        }
        create_object({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod.name}, "spec": spec})
        return pod

    def __enter__(self) -> Pod:
        try:
            wait_until(f"pod {self.name} to run", lambda: self.get_status()["phase"] == "Running", timeout=60)
        except LabError as error:
            raise LabError(f"{error}\n{run_kubectl('describe', 'pod', self.name)}") from None
        return self

    def __exit__(self, *exception: object) -> None:
        run_kubectl("delete", "pod", self.name, "--wait=false")

    def get_status(self) -> Any:
        return get_object("pod", self.name)["status"]

    def run_script(self, script: str) -> str:
        return run_kubectl("exec", self.name, "--", "sh", "-c", script)

    def get_restart_count(self) -> int:
        return int(self.get_status()["containerStatuses"][0]["restartCount"])

    def restart_container(self) -> None:
        """Kill the container, so that the kubelet starts another from the Allocate response that it stored."""
        before = self.get_restart_count()
        with contextlib.suppress(LabError):
            self.run_script("kill 1")
        wait_until(
            "a new container", lambda: self.get_restart_count() > before and self.run_script("echo up"), timeout=60
        )

    def can_open_device(self, node: str) -> bool:
        """Return whether the pod may open /dev/`node`.

        A simulated device has no driver, so a permitted open fails with ENXIO.
        """
        return "No such device" in self.run_script(f"(exec 3<>/dev/{node}) 2>&1 || true")

    def list_device_nodes(self) -> set[str]:
        """Return the pod's character devices, except those that every container has."""
        standard = {"full", "null", "random", "tty", "urandom", "zero", "pts/ptmx"}
        return {path.removeprefix("/dev/") for path in self.run_script("find /dev -type c").split()} - standard


def get_labels(node: str) -> dict[str, str]:
    return dict(get_object("node", node)["metadata"]["labels"])


def reboot_node(node: str) -> None:
    """Reboot `node`, and wait until its kubelet reports the new boot id."""
    before = get_object("node", node)["status"]["nodeInfo"]["bootID"]
    run_command(
        "ssh", node, "systemd-run", "--on-active=0.1", "--timer-property=AccuracySec=1ms", "systemctl", "reboot"
    )
    wait_until(
        f"{node} to come back", lambda: get_object("node", node)["status"]["nodeInfo"]["bootID"] != before, interval=0.5
    )
