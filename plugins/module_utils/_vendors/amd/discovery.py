"""Discovers AMD GPUs and their partitions from the kernel's kfd topology. No tool is needed."""

from __future__ import annotations

from ..._backend.advice import format_custom_advice
from ..._backend.discovery import PROCESSING_ACCELERATOR, DiscoveryBackend, filter_healthy_devices, find_existing_nodes
from ..._backend.drm import find_render_node, list_drm_nodes
from ..._backend.health import add_faults
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._labels import Labels, build_labels
from ..._model.device import ContainerEdits, Device, filter_smallest_model, get_min_memory
from ..._system.pci import PciFunction
from ..._text import parse_serial
from . import health
from .kfd import KfdNode, read_kfd_nodes
from .spec import SPEC

PLATFORM_DIRECTORY = "/sys/devices/platform"
COMPUTE_ID_RANGES = (
    (0x66A0, 0x66AF),  # Vega 20
    (0x67A0, 0x67FF),  # Hawaii, Polaris 10 and 11
    (0x6860, 0x687F),  # Vega 10
    (0x6920, 0x69FF),  # Tonga, Vega M, Polaris 12, Vega 12
    (0x6FDF, 0x6FDF),  # Polaris 10
    (0x7300, 0x77FF),  # Fiji, Navi, Instinct
    (0x7A00, 0x8FFF),  # unassigned
)
"""Discrete GPUs that kfd supports. The ids between them are APUs, chipset graphics and older display cards."""
DISPLAY_CLASSES = (0x0300, 0x0380)


class AmdDiscovery(DiscoveryBackend):
    spec = SPEC
    default_resource = "amd.com/gpu"
    pci_classes = (*DISPLAY_CLASSES, 0x0302, PROCESSING_ACCELERATOR)
    pci_drivers = ("amdgpu",)
    model_names = {
        0x6860: "MI25",
        0x66A1: "MI50",
        0x738C: "MI100",
        0x738E: "MI100",
        0x740F: "MI210",
        0x740C: "MI250",
        0x7408: "MI250X",
        0x74A0: "MI300A",
        0x74A1: "MI300X",
        0x74A2: "MI308X",
        0x74A5: "MI325X",
        0x74A9: "MI300X HF",
        0x74B5: "MI300X VF",
        0x74B9: "MI325X VF",
        0x74BD: "MI300X HF",
        0x75A0: "MI350X",
        0x75A3: "MI355X",
        0x75A8: "MI350P",
    }

    def get_exclusion_reason(self, host: Host, function: PciFunction) -> str | None:
        has_compute_id = any(first <= function.device_id <= last for first, last in COMPUTE_ID_RANGES)
        if function.pci_class not in DISPLAY_CLASSES or (has_compute_id and function.driver != "radeon"):
            return None
        reason = "is integrated graphics or a console display"
        if not (render_node := find_render_node(host, function.directory)):
            return f"{reason}. Once its driver has created a render node, accel_custom can advertise that"
        shared_nodes = list(find_existing_nodes(host, *SPEC.control_nodes))
        return f"{reason}. {format_custom_advice(self.default_resource, render_node, shared_nodes)}"

    def discover_devices(self, context: ScanContext) -> list[Device]:
        host, functions = context.host, context.functions
        context.driver_version = host.read("/sys/module/amdgpu/version")
        partition_names = (name for name in host.list_directory(PLATFORM_DIRECTORY) if name.startswith("amdgpu_xcp"))
        directories = [f"{PLATFORM_DIRECTORY}/{name}" for name in partition_names]
        directories += [function.directory for function in functions]
        drm_nodes = {directory: list_drm_nodes(host, directory) for directory in directories}
        sibling_nodes = {node: nodes for nodes in drm_nodes.values() for node in nodes}
        devices = []
        for kfd_node in read_kfd_nodes(host):
            render_node = f"/dev/dri/renderD{kfd_node.render_minor}"
            # Virtual functions share a slot as partitions do, but each has its own render node in sysfs.
            owner = next((function for function in functions if render_node in drm_nodes[function.directory]), None)
            slot_functions = (function for function in functions if function.address.startswith(kfd_node.slot))
            if function := owner or next(slot_functions, None):
                suffix = "" if owner or not kfd_node.partition else f"-p{kfd_node.partition}"
                device = self._create_device(host, function, kfd_node, f"{function.address}{suffix}")
                device.device_nodes = sibling_nodes.get(render_node, [render_node])
                devices.append(device)
        for function in functions:
            function_devices = [device for device in devices if device.pci == function.address]
            if len(function_devices) > 1:
                for device in function_devices:
                    device.parent = function.address
            faults = (*health.find_ras_errors(host, function), *health.find_bad_pages(host, function))
            add_faults(context, function_devices, faults, f"{self.name} {function.address}")
        return devices

    def has_fixed_link_width(self, context: ScanContext, function: PciFunction) -> bool:
        return function.device_id in self.model_names  # the power management of a Radeon card can turn lanes off

    def _create_device(self, host: Host, function: PciFunction, kfd_node: KfdNode, device_id: str) -> Device:
        modes = [host.read(f"{function.directory}/current_{kind}_partition") for kind in ("compute", "memory")]
        return Device(
            device_id,
            self.name,
            self.default_resource,
            model=host.read(f"{function.directory}/product_name") or self.model_names.get(function.device_id),
            memory_mib=kfd_node.memory_mib,
            pci=function.address,
            serial=parse_serial(host.read(f"{function.directory}/serial_number")),
            link_group=f"hive{kfd_node.hive_id}" if kfd_node.hive_id else None,
            details={
                "device-id": f"{function.device_id:04x}",
                "cu-count": kfd_node.compute_unit_count,
                "simd-count": kfd_node.simd_count,
                "compute-memory-partition": "_".join(map(str, modes)).lower() if all(modes) else None,
            },
        )

    def get_labels(self, context: ScanContext) -> Labels:
        devices = filter_smallest_model(filter_healthy_devices(context.physical_devices))
        smallest, memory_mib = min(devices, key=lambda device: device.details["cu-count"]), get_min_memory(devices)
        values = {
            **smallest.details,
            "product-name": smallest.model and smallest.model.replace(" ", "_"),
            "vram": memory_mib and f"{round(memory_mib / 1024)}G",
            "driver-version": context.driver_version,
        }
        return build_labels(values, "amd.com/gpu.")

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        return ContainerEdits(find_existing_nodes(context.host, *SPEC.control_nodes))


BACKEND = AmdDiscovery()
