"""Applies the health checks of NVIDIA GPUs, which are in checks/. xids.py classifies the faults in the kernel log.

`evaluate_health` applies the same checks to the values of a CSV query and of the XML report. A check of a new value
also needs an entry in `smi_fields.HEALTH_FIELDS` and in `smi_parser.HEALTH_PATHS`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._backend.health import add_faults, create_warning
from ..._backend.scan_context import ScanContext
from ..._errors import AccelError
from ..._host import Host
from ..._model.device import Device, Fault
from ..._problems.problem import Problem
from .checks import access, ecc, fabric, memory_repair, recovery, throttling
from .checks.values import UNSUPPORTED_VALUES, Values
from .mig_record import read_stored_layout
from .spec import DRIVER_CONTAINER_ROOT, MPS_READY_DIRECTORY

CHECKS = (
    access.find_faults,
    ecc.find_faults,
    recovery.find_faults,
    memory_repair.find_faults,
    fabric.find_faults,
    throttling.find_faults,
)
"""In order of precedence: the first error is the device's `reason`."""
LIBRARY_VERSION = re.compile(r"\.so\.(\d{3,}\.[\d.]+)$")


@dataclass
class Health:
    errors: tuple[Fault, ...]
    warnings: tuple[Fault, ...]
    fabric_state: str | None
    needs_reset: bool | None
    """Whether an error persists until the GPU is reset. None if the driver failed to report its recovery status."""


def evaluate_health(values: Values) -> Health:
    supported = {field: value for field, value in values.items() if value not in UNSUPPORTED_VALUES}
    faults = dict.fromkeys(fault for find_faults in CHECKS for fault in find_faults(supported))
    errors = tuple(fault for fault in faults if fault.severity == "error")
    needs_reset = any(fault.code != "fabric-unhealthy" for fault in errors)
    recovery_fields = (recovery.RECOVERY_ACTION, recovery.RESET_REQUIRED)
    is_unknown = any(supported.get(field) in access.READ_ERRORS for field in recovery_fields)
    state = supported.get("fabric.state")
    return Health(
        errors=errors,
        warnings=tuple(fault for fault in faults if fault.severity == "warning"),
        fabric_state=None if state in (*access.FATAL_ERRORS, *access.READ_ERRORS) else state,
        needs_reset=None if is_unknown and not needs_reset else needs_reset,
    )


def check_smi_results(context: ScanContext, device: Device, results: Sequence[Health], *, is_unlisted: bool) -> None:
    """Add the faults of all `results`, most recent first, to `device`. `is_unlisted` means that the report omits it."""
    for error in (error for result in results for error in result.errors):
        if all(fault.code != error.code for fault in device.faults):
            device.add_fault(error)
    if is_unlisted:
        device.mark_unhealthy("nvidia-smi does not list it", "device-unlisted")
    if results:
        device.details["fabric"] = results[0].fabric_state
        device.details["needs_reset"] = any(result.needs_reset for result in results) or results[0].needs_reset
    if device.healthy:
        for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
            # The fix of gpu-degraded is a reset, which does not end throttling.
            problem_code = "device-warning" if warning.code in throttling.CODES else "gpu-degraded"
            add_faults(context, [device], [warning], f"{device.id} at {device.pci}", problem_code)


def check_license(context: ScanContext, device: Device, license_status: str | None) -> None:
    if (license_status or "").startswith("Unlicensed"):
        warning = create_warning("vgpu-unlicensed", f"license status {license_status}")
        add_faults(context, [device], [warning], f"{device.id} at {device.pci}", warning.code)


def check_library_versions(
    context: ScanContext, devices: Sequence[Device], module_version: str | None, linker_cache: Mapping[str, str]
) -> None:
    """Compare the libraries in `linker_cache` with `module_version`.

    A package upgrade replaces the libraries while the old module is loaded, and CUDA then fails in every new process.
    """
    host, smi_path = context.host, "/usr/bin/nvidia-smi"
    is_containerized = host.exists(f"{DRIVER_CONTAINER_ROOT}{smi_path}") and not host.exists(smi_path)
    if not module_version or is_containerized:
        return
    names = ("libnvidia-ml.so.1", "libcuda.so.1")
    for path in (host.resolve(linker_cache[name]) for name in names if name in linker_cache):
        version = LIBRARY_VERSION.search(path)
        # CUDA's forward compatibility package has a newer libcuda by design.
        if version and version[1] != module_version and "/compat/" not in path and host.exists(path):
            reason = f"the loaded module is {module_version}, and the libraries are {version[1]}"
            context.report_problem("driver-version-mismatch", f"nvidia: {reason}")
            for device in devices:
                device.mark_unhealthy(reason, "driver-version-mismatch", "reboot")
            return


def check_mps_daemons(host: Host, devices: Sequence[Device]) -> list[Problem]:
    """Mark the shared `devices` that have no control daemon: a client would get the entire GPU, with no limits."""
    shared_gpus = (device for device in devices if device.sharing_limits and device.healthy)
    affected = [gpu for gpu in shared_gpus if not host.exists(f"{MPS_READY_DIRECTORY}/{gpu.id}")]
    return _mark_devices(affected, "mps-down", "its MPS control daemon is not running")


def check_mig_layout(host: Host, devices: Sequence[Device]) -> list[Problem]:
    """Mark the `devices` that lack their stored layout: a pod would lose such a GPU when the layout is restored."""
    try:
        layout = read_stored_layout(host)
    except (AccelError, OSError) as error:
        return [Problem("mig-not-restored", str(error))]
    affected = [gpu for gpu in devices if layout.get(gpu.id) and gpu.healthy and not gpu.details.get("mig")]
    return _mark_devices(affected, "mig-not-restored", "it does not have its MIG layout")


def _mark_devices(devices: Sequence[Device], code: str, message: str) -> list[Problem]:
    for device in devices:
        device.mark_unhealthy(message, code)
    return [Problem(code, f"{device.id}: {message}") for device in devices]
