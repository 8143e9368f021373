"""Devices that the option `custom` defines by a regular expression over /dev."""

from __future__ import annotations

import hashlib
import os
import zlib
from dataclasses import replace

from .._backend.discovery import find_existing_nodes
from .._host import Host
from .._model.device import CUSTOM_VENDOR, ContainerEdits, Device, Mount
from .._model.scan_result import ScanResult
from .._model.settings import CustomDefinition
from .._problems.problem import Problem

SKIPPED_DIRECTORIES = {"block", "char", "fd", "hugepages", "mqueue", "pts", "shm"}
MAX_ID_LENGTH = 56
"""The kubelet allows 63 characters, including a replica's suffix."""


def add_custom_devices(host: Host, definitions: tuple[CustomDefinition, ...], result: ScanResult) -> None:
    """Add a device to `result` for each device node that one of `definitions` matches.

    A device that a vendor's backend has discovered becomes a custom one, and keeps its faults and container edits.
    """
    names = _list_node_names(host) if definitions else []
    control_nodes = [node for edits in result.container_edits.values() for node in edits.device_nodes.values()]
    control_nodes += [node for definition in definitions for node in find_existing_nodes(host, *definition.shared)]
    claimed_nodes = set(map(host.resolve, control_nodes))
    for definition in definitions:
        matches = [
            name for name in names if definition.match.fullmatch(name) or definition.match.fullmatch(f"/dev/{name}")
        ]
        if not matches:
            message = f"nothing under /dev matches {definition.match.pattern!r} for {definition.resource}"
            result.problems.append(Problem("custom-no-match", message))
            continue
        sources = [*definition.shared, *(mount.partition(":")[0] for mount in definition.mounts)]
        missing = ", ".join(path for path in sources if not host.exists(path))
        if missing:
            result.problems.append(Problem("custom-path-missing", f"{definition.resource} needs {missing}"))
        # The key is part of paths that the kubelet stores, so it must not depend on the order of the definitions.
        key = f"custom-{zlib.crc32(f'{definition.resource} {definition.match.pattern}'.encode()):08x}"
        for name in matches:
            if (node := host.resolve(f"/dev/{name}")) in claimed_nodes:
                continue
            for device in _claim_devices(result, node, name, definition):
                claimed_nodes.update([node, *device.device_nodes])
                vendor_edits = result.container_edits.get(device.hardware_vendor or "", ContainerEdits())
                device.edits_key = f"{key}-{device.hardware_vendor or 'dev'}"
                result.container_edits[device.edits_key] = _extend_edits(host, vendor_edits, definition)
                if missing:
                    device.mark_unhealthy(f"{missing} is missing", "custom-path-missing")
                result.devices.append(device)


def _claim_devices(result: ScanResult, node: str, name: str, definition: CustomDefinition) -> list[Device]:
    """Remove the devices that use `node` from `result` and return them as custom devices, or else return a new one."""
    devices = [device for device in result.devices if node in device.device_nodes]
    result.devices = [device for device in result.devices if node not in device.device_nodes]
    if devices:
        return [
            replace(device, vendor=CUSTOM_VENDOR, hardware_vendor=device.vendor, resource=definition.resource)
            for device in devices
        ]
    device_id = name if len(name) <= MAX_ID_LENGTH else hashlib.sha256(name.encode()).hexdigest()[:32]
    return [Device(device_id, CUSTOM_VENDOR, definition.resource, device_nodes=[f"/dev/{name}"])]


def _extend_edits(host: Host, edits: ContainerEdits, definition: CustomDefinition) -> ContainerEdits:
    mount_paths = (mount.partition(":") for mount in definition.mounts)
    mounts = [Mount(source, (target or source,)) for source, _colon, target in mount_paths]
    targets = {mount.targets[0] for mount in mounts}
    return ContainerEdits(
        device_nodes={**edits.device_nodes, **find_existing_nodes(host, *definition.shared)},
        mounts=[*(mount for mount in edits.mounts if mount.targets[0] not in targets), *mounts],
        link_directories=edits.link_directories,
        env={**edits.env, **definition.env},
    )


def _list_node_names(host: Host) -> list[str]:
    """Return the path of each file under /dev, relative to /dev."""
    dev_directory, names = host.path("/dev"), []
    for directory, subdirectories, files in os.walk(dev_directory):
        subdirectories[:] = [name for name in subdirectories if name not in SKIPPED_DIRECTORIES]
        names += [os.path.relpath(os.path.join(directory, name), dev_directory) for name in files]
    return sorted(names)
