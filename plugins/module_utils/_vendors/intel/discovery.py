"""Discovers Intel's discrete GPUs from sysfs. No tool is needed."""

from __future__ import annotations

from collections import Counter

from ..._backend.advice import format_custom_advice
from ..._backend.discovery import DiscoveryBackend, filter_healthy_devices
from ..._backend.drm import find_render_node, get_by_path_names, list_drm_nodes
from ..._backend.health import add_faults
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._labels import Labels, build_labels
from ..._model.device import Device, filter_smallest_model
from ..._system.pci import PciFunction
from . import health
from .spec import SPEC

INTEGRATED_SLOT = "0000:00:02."
XE_IDS = {*range(0xE200, 0xE300), *range(0x674C, 0x6751)}
"""Battlemage and Crescent Island, which only xe drives."""
DISCRETE_IDS = {*range(0x4905, 0x490A), *range(0x5690, 0x56C3), 0x0B69, 0x0B6E, *range(0x0BD0, 0x0BDC), *XE_IDS}
"""DG1, Alchemist and Ponte Vecchio as well. In a virtual machine such a card may be in the integrated GPU's slot."""
NPU_DRIVER = "intel_vpu"


class IntelDiscovery(DiscoveryBackend):
    spec = SPEC
    pci_classes = (0x0300, 0x0380)
    pci_drivers = ("i915", "xe")
    model_names = {
        0x56C0: "Flex 170",
        0x56C2: "Flex 170V",
        0x56C1: "Flex 140",
        0x0BD5: "Max 1550",
        0x0BD6: "Max 1550",
        0x0BD4: "Max 1550VG",
        0x0B69: "Max 1450",
        0x0BD7: "Max 1350",
        0x0BD8: "Max 1350",
        0x0BD9: "Max 1100",
        0x0BDA: "Max 1100",
        0x0BDB: "Max 1100",
        0x0B6E: "Max 1100C",
        0x56A0: "Arc A770",
        0x56A1: "Arc A750",
        0x56A2: "Arc A580",
        0x56A5: "Arc A380",
        0x56A6: "Arc A310",
        0x56B1: "Arc Pro A40/A50",
        0x56B3: "Arc Pro A60",
        0xE20B: "Arc B580",
        0xE20C: "Arc B570",
        0xE212: "Arc Pro B50",
        0xE211: "Arc Pro B60",
        0xE222: "Arc Pro B65",
        0xE223: "Arc Pro B70",
    }

    def is_accelerator(self, function: PciFunction) -> bool:
        return super().is_accelerator(function) or function.device_id in XE_IDS or function.driver == NPU_DRIVER

    def get_exclusion_reason(self, host: Host, function: PciFunction) -> str | None:
        if function.driver == NPU_DRIVER:
            pattern = "|".join(f"/dev/accel/{name}" for name in host.list_directory(f"{function.directory}/accel"))
            advice = format_custom_advice("npu.intel.com/accel", pattern or "/dev/accel/accel0")
            return f"is an integrated NPU. {advice}"
        if function.address.startswith(INTEGRATED_SLOT) and function.device_id not in DISCRETE_IDS:
            reason = "is integrated graphics"
            if not (render_node := find_render_node(host, function.directory)):
                return f"{reason}. Once its driver has created a render node, accel_custom can advertise that"
            return f"{reason}. {format_custom_advice(self.get_resource_name(function), render_node)}"
        if host.read(f"{function.directory}/sriov_numvfs") not in (None, "0"):
            return "is split into virtual functions, which are advertised instead"
        return None

    def get_resource_name(self, function: PciFunction) -> str:
        expected_driver = "xe" if function.device_id in XE_IDS else "i915"
        return f"gpu.intel.com/{function.driver if self.is_bound_to_driver(function) else expected_driver}"

    def discover_devices(self, context: ScanContext) -> list[Device]:
        host, devices = context.host, []
        for function in context.functions:
            fault = health.find_firmware_fault(host, function)
            if drm_nodes := list_drm_nodes(host, function.directory):
                devices.append(device := self._create_device(host, function, drm_nodes))
                faults = (fault, health.find_thermal_fault(host, _get_card_directory(function, drm_nodes)))
                add_faults(context, [device], filter(None, faults), f"{self.name} {function.address}")
                context.driver_version = host.read(f"/sys/module/{function.driver}/version")
            elif fault:
                devices.append(self.create_unhealthy_device(function, fault.message, fault.code))
        return devices

    def _create_device(self, host: Host, function: PciFunction, drm_nodes: list[str]) -> Device:
        memory_bytes = host.read(f"{_get_card_directory(function, drm_nodes)}/lmem_total_bytes")
        return Device(
            function.address,
            self.name,
            self.get_resource_name(function),
            model=self.model_names.get(function.device_id),
            memory_mib=int(memory_bytes or 0) >> 20 or None,
            pci=function.address,
            device_nodes=drm_nodes,
            details={"device-id": f"{function.pci_class:04x}-{function.device_id:04x}"},
            # oneCCL opens every entry of /dev/dri/by-path, so a container gets only those of its own cards.
            extra_node_paths=get_by_path_names(function.address, drm_nodes),
        )

    def get_labels(self, context: ScanContext) -> Labels:
        devices = filter_healthy_devices(context.physical_devices)
        values: dict[str, object] = {"device.count": len(devices)}
        for pci_id, count in Counter(device.details["device-id"] for device in devices).items():
            values |= {f"device-id.{pci_id}.present": True, f"device-id.{pci_id}.count": count}
        series, _space, model_number = (filter_smallest_model(devices)[0].model or "").partition(" ")
        if series in ("Flex", "Max"):
            values |= {"family": f"{series}_Series", "product": f"{series}_{model_number}"}
        return {"intel.feature.node.kubernetes.io/gpu": "true", **build_labels(values, "gpu.intel.com/")}


def _get_card_directory(function: PciFunction, drm_nodes: list[str]) -> str:
    return f"{function.directory}/drm/{drm_nodes[0].rpartition('/')[2]}"


BACKEND = IntelDiscovery()
