"""Lists the vNPUs of a chip as schedulable devices."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._backend.scan_context import ScanContext
from ..._model.device import Device
from . import npu_smi
from .chip_types import format_resource_name
from .paths import EXTRA_TOOL_DIRECTORIES


def list_vnpus(context: ScanContext, device: Device) -> list[Device]:
    """Return the vNPUs of `device`, or an unhealthy copy of it if npu-smi cannot list them."""
    templates = None
    if "npu" in device.details:
        chip_arguments = ["-i", str(device.details["npu"]), "-c", str(device.details["chip"])]
        command = ["npu-smi", "info", "-t", "info-vnpu", *chip_arguments]
        templates = context.run_query(command, npu_smi.parse_vnpus, extra_search_paths=EXTRA_TOOL_DIRECTORIES)
    if templates is None:
        return [device.with_fault("without npu-smi it is not known whether it holds vNPUs", "device-unidentified")]
    return [_create_vnpu(device, vnpu_id, template) for vnpu_id, template in templates.items()]


def _create_vnpu(parent: Device, vnpu_id: int, template: str) -> Device:
    vnpu_type, node = f"{parent.details['type']}-{format_template_suffix(template)}", f"/dev/vdavinci{vnpu_id}"
    memory_gib = re.search(r"_(\d+)g", template)
    return replace(
        parent,
        id=f"{vnpu_type}-{vnpu_id}-{parent.details['physical_id']}",
        parent=parent.id,
        resource=format_resource_name(vnpu_type),
        model=f"{parent.model} {template}",
        memory_mib=int(memory_gib[1]) * 1024 if memory_gib else None,
        device_nodes=[node],
        node_aliases={node: f"/dev/davinci{vnpu_id}"},
    )


def format_template_suffix(template: str) -> str:
    """Return Huawei's resource suffix for a vNPU `template`: vir10_3c_16g_nm is 10c.3cpu.16g.ndvpp."""
    core_count, *parts = template.removeprefix("vir").split("_")
    suffixes = [{"m": "dvpp", "nm": "ndvpp"}.get(part) or re.sub(r"c$", "cpu", part) for part in parts]
    return ".".join([f"{core_count.lstrip('0')}c", *suffixes])
