"""Resets GPUs, by the rules for `--gpu-reset` in the manual of nvidia-smi."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..._backend.reset import ResetBackend
from ..._errors import AccelError
from ..._host import Host
from ..._model.device import Device
from ..._model.scan_result import ScanResult
from ..._system.systemd import Unit
from . import mps_units, smi_control
from .discovery import NVSWITCH_DIRECTORY
from .mig_record import read_stored_layout

AMPERE, HOPPER = 8, 9
"""Major compute capabilities."""
FABRIC_MANAGER_UNIT = "nvidia-fabricmanager.service"


class NvidiaReset(ResetBackend):
    def find_reset_group(self, host: Host, scan_result: ScanResult, device: Device) -> list[Device]:
        if any(fault.code == "sxid" for fault in device.faults):
            raise AccelError("the fault is in an NVSwitch")
        gpus = [gpu for gpu in scan_result.physical_devices if gpu.backend_name == device.backend_name]
        # If a GPU cannot be reset alone, no GPU of the node may run a compute application, even one without a link.
        group = [device] if len(gpus) == 1 or _can_reset_alone(host, device, gpus) else gpus
        layout = read_stored_layout(host)
        for gpu in group:
            if not gpu.device_nodes:
                raise AccelError(f"the driver has no device for {gpu.id}")
            if gpu.is_partitioned and not layout.get(gpu.id):
                raise AccelError(f"accel_mig_layout did not create the MIG instances of {gpu.id}")
        return group

    def list_services(self, device: Device) -> list[str]:
        return [mps_units.get_service_name(device.id)]

    def reset_devices(self, host: Host, devices: Sequence[Device]) -> None:
        uuids, layout = [device.id for device in devices], read_stored_layout(host)
        partitioned_uuids = [uuid for uuid in uuids if layout.get(uuid)]
        persistent_uuids: list[str] = []
        with contextlib.suppress(AccelError):  # a GPU that needs a reset may reject every other command
            persistent_uuids = [uuid for uuid in smi_control.list_persistent_gpus(host) if uuid in uuids]
        for uuid in partitioned_uuids:
            with contextlib.suppress(AccelError):
                smi_control.destroy_instances(host, uuid)
        for uuid in persistent_uuids:  # the mode counts as a client of the GPU
            with contextlib.suppress(AccelError):
                smi_control.set_persistence_mode(host, uuid, enabled=False)
        errors = []
        try:
            smi_control.reset_gpus(host, uuids)
        except AccelError as error:
            errors.append(error)
        for uuid in uuids:
            try:
                _restore_gpu(host, uuid, layout.get(uuid, []), is_persistent=uuid in persistent_uuids)
            except AccelError as error:
                errors.append(error)
        if errors:
            raise errors[0]


def _can_reset_alone(host: Host, device: Device, gpus: Sequence[Device]) -> bool:
    # A GPU that needs a reset may not report its own compute capability.
    capabilities = (gpu.details.get("compute") for gpu in gpus if gpu.model == device.model)
    major = int(next(filter(None, capabilities), "0").partition(".")[0])
    if major >= HOPPER:
        return True
    if host.list_directory(NVSWITCH_DIRECTORY):
        state = Unit(host, FABRIC_MANAGER_UNIT).get_properties("ActiveState").get("ActiveState")
        return major == AMPERE and state == "active"
    return major == AMPERE or not smi_control.read_nvlink_groups(host)


def _restore_gpu(host: Host, uuid: str, placements: Sequence[str], *, is_persistent: bool) -> None:
    if is_persistent:
        smi_control.set_persistence_mode(host, uuid, enabled=True)
    if placements:
        if pending_message := smi_control.set_mig_mode(host, uuid, enabled=True):
            raise AccelError(f"MIG mode is only pending on {uuid}: {pending_message}")
        if not smi_control.read_placements(host, uuid):
            smi_control.create_instances(host, uuid, placements)


BACKEND = NvidiaReset()
