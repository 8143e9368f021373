"""Discovers Huawei Ascend NPUs from /dev and npu-smi."""

from __future__ import annotations

import platform

from ..._backend.discovery import DiscoveryBackend, filter_healthy_devices
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._labels import Labels, build_labels
from ..._model.device import ContainerEdits, Device, filter_smallest_model, get_common_value, get_min_memory
from ..._system.pci import PciFunction
from ..._text import parse_key_values
from . import container_edits, health, npu_smi, vnpu_devices
from .chip_types import GENERIC_TYPE, TYPES_BY_PCI_ID, format_resource_name, get_type_by_model
from .npu_smi import Chip
from .paths import DRIVER_DIRECTORY, EXTRA_TOOL_DIRECTORIES
from .spec import SPEC

TYPES_BY_PRODUCT = {
    "Atlas 300I Pro": "Ascend310P-IPro",
    "Atlas 300V": "Ascend310P-V",
    "Atlas 300V Pro": "Ascend310P-VPro",
}
"""For mixed insertion, which gives each 310P product a separate resource."""
ARCHITECTURES = {"x86_64": "huawei-x86", "aarch64": "huawei-arm"}
KUNPENG_IDS = range(0xA000, 0xB000)
"""Engines of Huawei's CPUs. The ZIP engine, a250, has the same PCI vendor and class as an NPU."""
ORIGINAL_910_ID, RING_SIZE_OF_910 = 0xD801, 4
RING_SIZE_OF_910B = 8
"""Applies to a server with two rings."""


class AscendDiscovery(DiscoveryBackend):
    spec = SPEC
    model_names = {0xD100: "310", 0xD500: "310P", 0xD801: "910", 0xD802: "910B", 0xD803: "Ascend910", 0xD806: "950"}

    def is_accelerator(self, function: PciFunction) -> bool:
        return super().is_accelerator(function) and function.device_id not in KUNPENG_IDS

    def has_non_pci_devices(self, host: Host) -> bool:
        return bool(host.list_numbered_nodes("davinci"))

    def get_resource_name(self, function: PciFunction) -> str:
        return format_resource_name(TYPES_BY_PCI_ID.get(function.device_id, GENERIC_TYPE))

    def discover_devices(self, context: ScanContext) -> list[Device]:
        nodes = context.host.list_numbered_nodes("davinci")
        table = context.run_query(
            ["npu-smi", "info"], npu_smi.parse_table, extra_search_paths=EXTRA_TOOL_DIRECTORIES, is_health_query=True
        )
        installed_version = parse_key_values(context.host.read(f"{DRIVER_DIRECTORY}/version.info"), "=").get("Version")
        context.driver_version = installed_version or (table.version if table else None)
        chips = table.chips if table else []
        chips_by_id = {chip.physical_id: chip for chip in chips}
        if not (chips_by_id.keys() <= nodes.keys() or nodes.keys() <= chips_by_id.keys()):
            chips_by_id = {}  # the table numbers its chips differently, so only their common values are known
        devices = [
            self._create_device(context, physical_id, chips_by_id.get(physical_id), chips)
            for physical_id in sorted({*nodes, *chips_by_id})
        ]
        health.check_devices(context, devices, chips_by_id)
        health.report_chip_problems(context, chips, has_matching_devices=bool(chips_by_id))
        _add_link_groups(context, devices)
        return devices

    def _create_device(
        self, context: ScanContext, physical_id: int, chip: Chip | None, all_chips: list[Chip]
    ) -> Device:
        """Create the device of /dev/davinci<physical_id>. Without `chip`, use the values common to `all_chips`."""
        own_function = context.find_function(chip.pci) if chip else None
        pci_ids = {function.device_id for function in ([own_function] if own_function else context.functions)}
        candidates = [chip] if chip else all_chips
        model = get_common_value(candidate.name for candidate in candidates if candidate.name != "NA")
        model = model or get_common_value(map(self.model_names.get, pci_ids))
        chip_type = get_common_value(map(TYPES_BY_PCI_ID.get, pci_ids)) or get_type_by_model(model or "")
        device = Device(
            f"{chip_type}-{physical_id}",
            self.name,
            format_resource_name(chip_type),
            model,
            memory_mib=get_common_value(candidate.memory_mib for candidate in candidates),
            device_nodes=[f"/dev/davinci{physical_id}"],
            details={
                "type": chip_type,
                "physical_id": physical_id,
                "hbm": get_common_value(candidate.has_hbm for candidate in candidates),
            },
        )
        if chip:
            device.pci = chip.pci
            device.details |= {"npu": chip.npu, "chip": chip.chip, "health": chip.health}
        elif not model and len(pci_ids) != 1:
            device.mark_unhealthy("without npu-smi it is not known which kind of chip it is", "device-unidentified")
        return device

    def list_partitions(self, context: ScanContext) -> list[Device]:
        has_vnpu_nodes = bool(context.host.list_numbered_nodes("vdavinci"))
        devices: list[Device] = []
        for device in context.physical_devices:
            if has_vnpu_nodes and (vnpus := vnpu_devices.list_vnpus(context, device)):
                devices += vnpus
            elif context.settings.mixed_insertion and device.details.get("type") == "Ascend310P":
                devices.append(_assign_product_resource(context, device))
            else:
                devices.append(device)
        return devices

    def get_labels(self, context: ScanContext) -> Labels:
        chips = filter_smallest_model(filter_healthy_devices(context.physical_devices))
        memory_mib = get_min_memory(chips) if chips[0].details["hbm"] else None
        return build_labels(
            {
                "accelerator": f"huawei-{chips[0].details['type']}",
                "workerselector": "dls-worker-node",
                "host-arch": ARCHITECTURES.get(platform.machine()),
                "node.kubernetes.io/npu.chip.name": chips[0].model,
                "mind-cluster/npu-chip-memory": memory_mib and f"{memory_mib // 1024}G",
                "huawei.com/driver.version": context.driver_version,
            }
        )

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        return container_edits.build_container_edits(context)


def _add_link_groups(context: ScanContext, devices: list[Device]) -> None:
    """Group `devices` by HCCS: the original 910 in fours, 16 910Bs in eights, and the two chips of other cards."""
    is_original_910 = get_common_value(function.device_id for function in context.functions) == ORIGINAL_910_ID
    for device in devices:
        physical_id = device.details["physical_id"]
        if is_original_910:
            device.link_group = f"ring{physical_id // RING_SIZE_OF_910}"
        elif len(devices) == 2 * RING_SIZE_OF_910B and (device.model or "").startswith("910B"):
            device.link_group = f"ring{physical_id // RING_SIZE_OF_910B}"
        elif "npu" in device.details and any(other.details.get("chip") for other in devices):
            device.link_group = f"card{device.details['npu']}"


def _assign_product_resource(context: ScanContext, device: Device) -> Device:
    """Rename `device` after its product, or return an unhealthy copy if that product has no resource."""
    product = None
    if "npu" in device.details:
        command = ["npu-smi", "info", "-t", "product", "-i", str(device.details["npu"])]
        product = context.run_query(command, npu_smi.parse_product, extra_search_paths=EXTRA_TOOL_DIRECTORIES)
    if chip_type := TYPES_BY_PRODUCT.get(product or ""):
        # Modified in place: an unpartitioned chip has one id, as a physical and as a schedulable device.
        device.id, device.resource = f"{chip_type}-{device.details['physical_id']}", format_resource_name(chip_type)
        return device
    reason = f"mixed insertion has no resource for {product or 'a card of unknown product type'}"
    context.report_problem("product-unknown", f"{device.id}: {reason}")
    return device.with_fault(reason, "product-unknown")


BACKEND = AscendDiscovery()
