"""The identifiers that a kubelet reports in its Node's nodeInfo."""

from __future__ import annotations

from .._host import Host


def read_machine_id(host: Host) -> str | None:
    return host.read("/etc/machine-id") or host.read("/var/lib/dbus/machine-id")


def read_boot_id(host: Host) -> str | None:
    return host.read("/proc/sys/kernel/random/boot_id")
