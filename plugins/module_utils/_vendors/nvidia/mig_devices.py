"""Lists MIG instances as schedulable devices, according to the MIG strategy."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._backend.scan_context import ScanContext
from ..._model.device import Device
from ..._text import parse_key_values
from .paths import EXTRA_TOOL_DIRECTORIES
from .scan_state import get_scan_state
from .smi_parser import MigDevice, MigInstance, parse_listing

PROFILE_PATTERN = re.compile(r"(?:(?P<compute_slices>\d+)c\.)?(?P<gpu_slices>\d+)g\.\d+gb.*")
NO_INSTANCES_REASON = "MIG is on, with no instances"


def format_resource_name(profile: str) -> str:
    """Return the name of `profile` in resources and labels, without the domain."""
    return f"mig-{profile.replace('+', '.')}"


def list_schedulable_devices(context: ScanContext) -> list[Device]:
    strategy, gpus = context.settings.mig_strategy, context.physical_devices
    if strategy == "none":
        return [_include_all_instances(context, gpu) if gpu.details.get("mig") else gpu for gpu in gpus]
    for gpu in gpus:
        if "mig" not in gpu.details:
            gpu.mark_unhealthy(
                "without nvidia-smi it is not known whether the card is partitioned", "device-unidentified"
            )
    if not any(gpu.details.get("mig") for gpu in gpus):
        return gpus
    listing = context.run_query(["nvidia-smi", "-L"], parse_listing, extra_search_paths=EXTRA_TOOL_DIRECTORIES) or {}
    devices: list[Device] = []
    for gpu in gpus:
        devices += _list_instance_devices(context, gpu, listing.get(gpu.id, {})) if gpu.details.get("mig") else [gpu]
    return _enforce_single_profile(context, devices) if strategy == "single" else devices


def _report_invalid_gpu(context: ScanContext, gpu: Device, reason: str) -> Device:
    """Report `reason`, and return an unhealthy copy of `gpu`."""
    context.report_problem("mig-invalid", f"{gpu.id} at {gpu.pci}: {reason}")
    return gpu.with_fault(reason, "mig-invalid")


def _include_all_instances(context: ScanContext, gpu: Device) -> Device:
    """Add the capability nodes of all instances to `gpu`, which in MIG mode computes only through them."""
    instances = get_scan_state(context).mig_instances[gpu.id].values()
    if not instances:
        return _report_invalid_gpu(context, gpu, NO_INSTANCES_REASON)
    nodes = dict.fromkeys(node for instance in instances for node in _list_capability_nodes(context, gpu, instance))
    return replace(gpu, device_nodes=[*gpu.device_nodes, *nodes])


def _list_capability_nodes(context: ScanContext, gpu: Device, instance: MigInstance) -> list[str]:
    state = get_scan_state(context)
    if state.mig_capability_minors is None:
        state.mig_capability_minors = parse_key_values(context.host.read("/proc/driver/nvidia-caps/mig-minors"), " ")
    prefix = f"gpu{gpu.device_nodes[0].removeprefix('/dev/nvidia')}/gi{instance.gpu_instance}"
    capabilities = (f"{prefix}/access", f"{prefix}/ci{instance.compute_instance}/access")
    minors = [state.mig_capability_minors.get(capability) for capability in capabilities]
    return [f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in minors] if all(minors) else []


def _list_instance_devices(context: ScanContext, gpu: Device, listing: dict[int, MigDevice]) -> list[Device]:
    """Join the instances of `gpu` in the XML report with its `listing` from `nvidia-smi -L`."""
    instances = get_scan_state(context).mig_instances[gpu.id]
    if not instances or instances.keys() != listing.keys():
        reason = "nvidia-smi's two lists of its MIG instances differ" if instances else NO_INSTANCES_REASON
        return [_report_invalid_gpu(context, gpu, reason)]
    devices, is_mixed = [], context.settings.mig_strategy == "mixed"
    for index, instance in instances.items():
        profile, uuid = listing[index]
        match = PROFILE_PATTERN.fullmatch(profile)
        if not match or (match["compute_slices"] and is_mixed):
            context.report_problem(
                "not-ours", f"{uuid} ({profile}) is part of a GPU instance, and has no resource name"
            )
            continue
        capability_nodes = _list_capability_nodes(context, gpu, instance)
        sizes = {"slices.gi": match["gpu_slices"], "slices.ci": match["compute_slices"] or match["gpu_slices"]}
        device = replace(
            gpu,
            id=uuid,
            parent=gpu.id,
            resource=f"nvidia.com/{format_resource_name(profile)}" if is_mixed else gpu.resource,
            model=f"{gpu.model} MIG {profile.replace('+', '.')}",
            memory_mib=instance.memory_mib,
            device_nodes=[*gpu.device_nodes, *capability_nodes],
            details={
                "needs_reset": gpu.details["needs_reset"],
                "profile": profile,
                "gpu_instance": instance.gpu_instance,
                "attributes": {**instance.attributes, **sizes},
            },
        )
        if not capability_nodes:
            device.mark_unhealthy("the driver lists no capability nodes for it", "device-node-missing")
        devices.append(device)
    return devices


def _enforce_single_profile(context: ScanContext, devices: list[Device]) -> list[Device]:
    """Return `devices`, all unhealthy unless they have one profile: `single` names every one nvidia.com/gpu."""
    profiles = {
        device.details.get("profile", "a GPU without instances")
        for device in devices
        if device.parent or "mig" in device.details
    }
    if len(profiles) <= 1 and any(device.parent for device in devices):
        return devices
    reason = f"strategy single needs one MIG profile on every card; found {', '.join(sorted(profiles))}"
    context.report_problem("mig-invalid", reason)
    get_scan_state(context).violates_single_strategy = True
    return [device.with_fault(reason, "mig-invalid") for device in devices]
