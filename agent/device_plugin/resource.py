"""The devices that are advertised under one resource name, with their responses encoded in advance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...plugins.module_utils._allocation.staging import StagedEdits
from ...plugins.module_utils._backend.discovery import DeviceEdits
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._model.device import Device
from ..snapshot import DeviceSnapshot
from .protocol import encode_message


class AdvertisedResource:
    def __init__(
        self, devices: list[Device], staged_edits: Mapping[str, StagedEdits], device_edits: Mapping[str, DeviceEdits]
    ) -> None:
        self.devices = {kubelet_id: device for device in devices for kubelet_id in device.kubelet_ids}
        entries = [_build_list_entry(kubelet_id, device) for kubelet_id, device in self.devices.items()]
        self.encoded_device_list = encode_message("ListAndWatchResponse", devices=entries)
        self._staged_edits, self._device_edits = staged_edits, device_edits
        shared_edits = {device.edits_key: staged_edits[device.id] for device in devices if device.healthy}
        self._encoded_shared_edits = {
            key: _encode_edits(edits.env, edits.mounts, read_only=True) for key, edits in shared_edits.items()
        }

    def encode_container_response(self, kubelet_ids: Sequence[str]) -> bytes:
        """Encode the ContainerAllocateResponse for `kubelet_ids`. Raise AccelError if they cannot be allocated."""
        device_nodes: dict[str, str] = {}
        list_values: dict[str, set[str]] = defaultdict(set)
        edits_keys, encoded_device_edits = set(), b""
        for kubelet_id in kubelet_ids:
            if not (device := self.devices.get(kubelet_id)):
                raise AccelError(f"there is no device {kubelet_id!r}")
            if not device.healthy:
                raise AccelError(f"device {kubelet_id} is unhealthy: {device.reason}")
            if edits := self._device_edits.get(device.id):
                if edits.exclusive_reason and len(kubelet_ids) > 1:
                    raise AccelError(edits.exclusive_reason)
                if edits.env or edits.writable_mounts:
                    encoded_device_edits += _encode_edits(edits.env, edits.writable_mounts, read_only=False)
                for name, value in edits.list_env.items():
                    list_values[name].add(value)
            device_nodes.update(self._staged_edits[device.id].device_nodes)
            edits_keys.add(device.edits_key)
        specs = [
            {"container_path": target, "host_path": source, "permissions": "rw"}
            for target, source in device_nodes.items()
        ]
        env = {name: _join_values(values) for name, values in list_values.items()}
        # Concatenated protobuf messages decode as their merge.
        return (
            b"".join(self._encoded_shared_edits[key] for key in sorted(edits_keys))
            + encoded_device_edits
            + encode_message("ContainerAllocateResponse", envs=env or None, devices=specs)
        )


def group_by_resource(snapshot: DeviceSnapshot) -> dict[str, AdvertisedResource]:
    devices_by_name = defaultdict(list)
    for device in snapshot.devices:
        devices_by_name[device.resource].append(device)
    return {
        name: AdvertisedResource(devices, snapshot.staged_edits, snapshot.device_edits)
        for name, devices in devices_by_name.items()
    }


def _build_list_entry(kubelet_id: str, device: Device) -> dict[str, object]:
    topology = None if device.numa is None else {"nodes": [{"ID": device.numa}]}
    return {"ID": kubelet_id, "health": "Healthy" if device.healthy else "Unhealthy", "topology": topology}


def _join_values(values: set[str]) -> str:
    """Join `values` with commas. Shorter ones come first, so that numbers are in ascending order."""
    return ",".join(sorted(values, key=lambda value: (len(value), value)))


def _encode_edits(env: Mapping[str, str], mounts: Mapping[str, str], *, read_only: bool) -> bytes:
    entries = [
        {"container_path": target, "host_path": source, "read_only": read_only} for target, source in mounts.items()
    ]
    return encode_message("ContainerAllocateResponse", envs=env, mounts=entries)
