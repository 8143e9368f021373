"""Discovers Intel Gaudi accelerators from sysfs. No tool is needed."""

from __future__ import annotations

import re

from ..._backend.discovery import (
    DeviceEdits,
    DiscoveryBackend,
    filter_healthy_devices,
    find_existing_mounts,
    read_machine_name,
)
from ..._backend.health import add_faults
from ..._backend.scan_context import ScanContext
from ..._labels import Labels, build_labels
from ..._model.device import ContainerEdits, Device
from ..._system.pci import PciFunction
from . import health
from .spec import SPEC

ACCEL_CLASS = "/sys/class/accel"
NETWORK_CONFIG = "/etc/habanalabs/gaudinet.json"
INFERENCE_IDS = (0x0001, 0x0030)
"""Goya and Greco, which the same driver binds."""


class GaudiDiscovery(DiscoveryBackend):
    spec = SPEC
    default_resource = "habana.ai/gaudi"
    pci_drivers = ("habanalabs",)
    model_names = {
        **dict.fromkeys((0x1000, 0x1001, 0x1010, 0x1011), "Gaudi"),
        0x1020: "Gaudi2",
        **dict.fromkeys((0x1030, 0x1060, 0x1061, 0x1062, 0x1063), "Gaudi3"),
    }

    def is_accelerator(self, function: PciFunction) -> bool:
        return function.device_id in self.model_names or (
            super().is_accelerator(function) and function.device_id not in INFERENCE_IDS
        )

    def discover_devices(self, context: ScanContext) -> list[Device]:
        host, devices = context.host, []
        context.driver_version = host.read("/sys/module/habanalabs/version")
        # Other drivers' devices are in this class too. Only habanalabs has `pci_addr`.
        for name in host.list_directory(ACCEL_CLASS):
            match = re.fullmatch(r"accel(\d+)", name)
            if match and (function := context.find_function(host.read(f"{ACCEL_CLASS}/{name}/device/pci_addr"))):
                devices.append(self._create_device(context, function, match[1]))
        return sorted(devices, key=lambda device: device.id)

    def _create_device(self, context: ScanContext, function: PciFunction, index: str) -> Device:
        host, attributes = context.host, f"{ACCEL_CLASS}/accel{index}/device"
        # The device's own network ports have a verbs node if habanalabs_ib is loaded.
        verbs_nodes = host.list_directory(f"{function.directory}/infiniband_verbs")
        device = Device(
            function.address,
            self.name,
            self.default_resource,
            model=self.model_names.get(function.device_id),
            pci=function.address,
            device_nodes=[
                f"/dev/accel/accel{index}",
                f"/dev/accel/accel_controlD{index}",
                *(f"/dev/infiniband/{name}" for name in verbs_nodes),
            ],
            details={"module_id": host.read(f"{attributes}/module_id")},
        )
        if fault := health.evaluate_status(host.read(f"{attributes}/status")):
            add_faults(context, [device], [fault], f"{self.name} {device.pci}")
        return device

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        # The vendor's runtime would give a container every device for the value `all`, which its images set.
        return ContainerEdits(
            mounts=find_existing_mounts(context.host, NETWORK_CONFIG), env={"HABANA_VISIBLE_DEVICES": "void"}
        )

    def get_device_edits(self, device: Device) -> DeviceEdits:
        """Name the device's slot on the board, which does not change when a reboot renumbers the devices."""
        module_id = device.details.get("module_id")
        return DeviceEdits(list_env={"HABANA_VISIBLE_MODULES": module_id} if module_id else {})

    def get_labels(self, context: ScanContext) -> Labels:
        values = {
            "device.count": len(filter_healthy_devices(context.physical_devices)),
            "driver.version": context.driver_version,
            "machine.type": read_machine_name(context.host),
        }
        return build_labels(values, "habana.ai/")


BACKEND = GaudiDiscovery()
