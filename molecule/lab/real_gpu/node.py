"""The running node. It must be made inside new PID, mount and network namespaces, as tests/gpu/run does."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible_collections.accel.k8s.plugins.module_utils._agent.files import CONFIG
from ansible_collections.accel.k8s.plugins.module_utils._host import Host
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.kubelet import Kubelet

from ..boot import KUBELET_SYSCTLS, bind_mount, mount_filesystem, override_kernel_file
from ..settings import POD_IMAGE, SOURCE, LabError
from ..shell import run_command, wait_until
from . import PACK

WORK = Path("/run/lab")
MANIFESTS = WORK / "manifests"
DRIVER_FILES = ("lib*/**/libcuda.so*", "lib*/**/libnvidia-*", "bin/nvidia-smi", "local/nvidia", "local/cuda*/compat")
ADDRESS = "192.0.2.1"
JOB_SCRIPT = """
/bin/ln -s usr/lib usr/lib64 / && /bin/mkdir -p /tmp
"$0" /job/job.py > /job/output 2>&1
/bin/touch /job/ended
trap exit TERM; /bin/sleep 1000 & wait
"""
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "staticPodPath": str(MANIFESTS),
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "enableServer": False,
    "resolvConf": "",
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}


@dataclass(frozen=True)
class Job:
    """A static pod that runs one Python program, and holds its devices until the block ends."""

    directory: Path

    def __enter__(self) -> Job:
        wait_until(f"pod {self.directory.name} to start", (self.directory / "output").exists, timeout=60)
        return self

    def __exit__(self, *exception: object) -> None:
        (MANIFESTS / self.directory.name).unlink()
        wait_until(
            "the pod to go",
            lambda: not any(self.directory.name in allocation.pod for allocation in Kubelet(Host()).list_allocations()),
        )

    @property
    def output(self) -> str:
        wait_until("the program to end", (self.directory / "ended").exists, timeout=240)
        return (self.directory / "output").read_text().strip()


class Node:
    def __init__(self) -> None:
        if os.getppid() != 1:
            raise LabError("this would act on the machine itself; start it with tests/gpu/run")
        _isolate_filesystem()
        shutil.unpack_archive(PACK, WORK)
        run_command(WORK / "busybox", "ip", "link", "set", "lo", "up")
        run_command(WORK / "busybox", "ip", "address", "add", ADDRESS, "dev", "lo")
        config = (SOURCE / "node_files/etc/containerd/config.toml").read_text()
        config = config.replace("SystemdCgroup = true", "SystemdCgroup = false")
        config += '[plugins."io.containerd.grpc.v1.cri".containerd]\nsnapshotter = "native"\n'
        (WORK / "containerd.toml").write_text(config)
        (WORK / "kubelet.json").write_text(json.dumps(KUBELET_CONFIG))
        _start_process("containerd", WORK / "containerd", f"--config={WORK}/containerd.toml")
        load = ("--namespace=k8s.io", "images", "import", "--snapshotter=native", WORK / "image.tar")
        wait_until("containerd", lambda: run_command(WORK / "ctr", *load), timeout=60)
        _start_process("kubelet", WORK / "kubelet", f"--config={WORK}/kubelet.json", f"--node-ip={ADDRESS}")
        _write_config({})
        self._agent = _start_process("agent", sys.executable, "-I", "-S", PACK.with_name("agent.pyz"), "run")

    def configure_agent(self, **values: Any) -> None:
        _write_config(values)
        self._agent.send_signal(signal.SIGHUP)

    def wait_for_count(self, resource: str, count: int) -> None:
        wait_until(
            f"{count} {resource}",
            lambda: len((Kubelet(Host()).get_allocatable_devices() or {}).get(resource, ())) == count,
            60,
        )

    def start_job(self, source: str, limits: dict[str, int]) -> Job:
        """Run `source` in a pod with `limits`, using this machine's Python without the driver's files."""
        directory = WORK / f"job-{secrets.token_hex(3)}"
        usr = _mount_overlay(Path("/usr"), directory / "usr")
        run_command("rm", "-rf", *(path for pattern in DRIVER_FILES for path in usr.glob(pattern)))
        (directory / "job.py").write_text(source)
        python_prefixes = {
            prefix: prefix for prefix in (sys.prefix, sys.base_prefix) if not Path(prefix).is_relative_to("/usr")
        }
        mounts = {"/usr": usr, "/job": directory, **python_prefixes}
        container = {
            "name": "main",
            "image": POD_IMAGE,
            "imagePullPolicy": "Never",
            "command": ["/bin/sh", "-c", JOB_SCRIPT, sys.executable],
            "resources": {"limits": limits},
            "volumeMounts": [{"name": f"v{index}", "mountPath": mount_path} for index, mount_path in enumerate(mounts)],
        }
        volumes = [{"name": f"v{index}", "hostPath": {"path": str(path)}} for index, path in enumerate(mounts.values())]
        spec = {"hostNetwork": True, "terminationGracePeriodSeconds": 1, "containers": [container], "volumes": volumes}
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": directory.name}, "spec": spec}
        (directory / "pod").write_text(json.dumps(manifest))
        (directory / "pod").rename(MANIFESTS / directory.name)
        return Job(directory)

    def read_logs(self) -> str:
        tails = ((log.name, log.read_text(errors="replace").splitlines()[-15:]) for log in sorted(WORK.glob("*.log")))
        return "\n".join(f"{name}: {line[:400]}" for name, lines in tails for line in lines)


def _isolate_filesystem() -> None:
    """Redirect the writes of containerd, the kubelet and the agent to tmpfs in this mount namespace."""
    mount_filesystem("tmpfs", Path("/run"))
    MANIFESTS.mkdir(parents=True)
    for directory in map(Path, ("/etc", "/var/lib")):
        bind_mount(_mount_overlay(directory, WORK / directory.name), directory)
    for directory in map(Path, ("/var/lib/kubelet", "/var/lib/containerd", "/var/log", "/dev/char")):
        mount_filesystem("tmpfs", directory)
    for name, value in KUBELET_SYSCTLS.items():
        if Path("/proc/sys", name).exists():
            override_kernel_file(Path("/"), f"proc/sys/{name}", f"{value}\n")


def _mount_overlay(lower: Path, target: Path) -> Path:
    upper, work = target.with_suffix(".upper"), target.with_suffix(".work")
    upper.mkdir(parents=True)
    work.mkdir()
    mount_filesystem("overlay", target, f"lowerdir={lower},upperdir={upper},workdir={work}")
    return target


def _write_config(values: dict[str, Any]) -> None:
    settings = {"vendors": ["nvidia"], **values.pop("settings", {})}
    CONFIG.plan_change(Host(), {"settings": settings, "health_interval": 30, "feature_file": None, **values}).apply(
        Host()
    )


def _start_process(name: str, *command: object) -> subprocess.Popen[bytes]:
    libraries = ":".join(filter(None, (str(WORK), os.environ.get("LD_LIBRARY_PATH"))))
    environment = {**os.environ, "PATH": f"{WORK}:{os.environ['PATH']}", "LD_LIBRARY_PATH": libraries}
    with (WORK / f"{name}.log").open("w") as log:
        return subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
