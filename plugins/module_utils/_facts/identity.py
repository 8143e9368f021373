"""The identifiers by which a host is matched to its Node, and its Linux distribution."""

from __future__ import annotations

from .._host import Host
from .._kubelet.kubelet import Kubelet
from .._model.facts import DistributionFacts, HostIdentityFacts
from .._system.identity import read_boot_id, read_machine_id
from .._text import parse_key_values


def get_host_identity(host: Host) -> HostIdentityFacts:
    return {
        "hostname": host.read("/proc/sys/kernel/hostname"),
        "machine_id": read_machine_id(host),
        "boot_id": read_boot_id(host),
        "kubelet": Kubelet(host).presence,
    }


def get_distribution(host: Host) -> DistributionFacts:
    """Read os-release. The family follows from the installed files, because openEuler and Kylin have no ID_LIKE."""
    text = host.read("/etc/os-release") or host.read("/usr/lib/os-release") or ""
    release = {key: value.strip("\"'") for key, value in parse_key_values(text, "=").items()}
    name = release.get("NAME", "Linux")
    family = "Debian" if host.exists("/etc/debian_version") else "RedHat" if host.find_tool("dnf") else name
    return {"id": release.get("ID", "linux"), "name": name, "version": release.get("VERSION_ID", ""), "family": family}
