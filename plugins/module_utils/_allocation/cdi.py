"""CDI specs, for Podman, Docker and any runtime that reads them."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import Any

from .._files import FileChange
from .._host import Host
from .._model.device import ContainerEdits, Device
from .._model.scan_result import ScanResult

DIRECTORY = "/var/run/cdi"
PREFIX = "accel.node"
"""The prefix of the managed kinds. A name that a vendor's spec also has would disable the device in both."""
VERSION = "0.5.0"
"""The lowest that has hostPath; containerd 1.7.0 and CRI-O 1.25 read it."""


class SpecChange(FileChange):
    @property
    def diff(self) -> dict[str, str]:
        """A one-line summary, since a spec is hundreds of lines of generated JSON."""
        return {"prepared": f"{'write' if self.after else 'remove'} the CDI spec {self.path}"}


def plan_spec_changes(host: Host, scan_result: ScanResult) -> list[FileChange]:
    """Plan one spec per vendor or custom resource in `scan_result`, and the removal of other managed specs."""
    devices_by_class = defaultdict(list)
    for device in scan_result.devices:
        if device.device_nodes and all(map(host.exists, device.device_nodes)):
            name = _sanitize_name(device.resource).replace(".", "-") if device.vendor == "custom" else device.vendor
            devices_by_class[name].append(device)
    specs: dict[str, str | None] = {
        name: None for name in host.list_directory(DIRECTORY) if name.startswith(f"{PREFIX}-")
    }
    for name, devices in devices_by_class.items():
        entries = [_build_device_entry(_sanitize_name(device.id), [device]) for device in devices]
        spec = {
            "cdiVersion": VERSION,
            "kind": f"{PREFIX}/{name if name[0].isalpha() else f'x{name}'}",
            "containerEdits": _build_shared_edits(scan_result.container_edits[devices[0].edits_key]),
            "devices": [*entries, _build_device_entry("all", devices)],
        }
        specs[f"{PREFIX}-{name}.json"] = json.dumps(spec, indent=2) + "\n"
    planned = (SpecChange.from_content(host, f"{DIRECTORY}/{name}", text) for name, text in specs.items())
    return [change for change in planned if change.is_required]


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", name).strip("._-")


def _build_device_nodes(nodes: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {"path": target, "hostPath": node, "permissions": "rw", "fileMode": 0o666} for target, node in nodes.items()
    ]


def _build_device_entry(name: str, devices: list[Device]) -> dict[str, Any]:
    nodes = {target: node for device in devices for target, node in device.container_nodes.items()}
    return {"name": name, "containerEdits": {"deviceNodes": _build_device_nodes(nodes)}}


def _build_shared_edits(edits: ContainerEdits) -> dict[str, Any]:
    sources = {target: mount.source for mount in edits.mounts for target in mount.targets}
    # A spec is read again for each container, so it can name files directly where an Allocate response needs links.
    for directory, links in edits.link_directories.items():
        sources |= {f"{directory}/{name}": sources[target] for name, target in links.items()}
    options = ["rbind", "ro", "nosuid", "nodev"]
    return {
        "deviceNodes": _build_device_nodes(edits.device_nodes),
        "mounts": [
            {"hostPath": source, "containerPath": target, "options": options} for target, source in sources.items()
        ],
        "env": [f"{name}={value}" for name, value in edits.env.items()],
    }
