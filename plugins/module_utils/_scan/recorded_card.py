"""An entry of the device record: one physical device, what it was advertised as, and its fault history."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from .._model.device import Device, Fault
from .._model.settings import ScanSettings
from .history import FaultHistory
from .identity import Identity, parse_optional_text

LOST_CODE = "device-lost"
CardState = Literal["present", "lost", "removed"]
"""A removed card is no longer expected. Its entry is kept in case the card returns."""


@dataclass
class RecordedCard:
    vendor: str
    identity: Identity
    devices: list[Device] = field(default_factory=list)
    """The card or its partitions, with only the fields that `_serialize_device` stores."""
    state: CardState = "present"
    history: FaultHistory = field(default_factory=FaultHistory)

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> RecordedCard:
        if entry["state"] not in get_args(CardState):
            raise ValueError(f"state is {entry['state']!r}")
        devices, history = list(map(_parse_device, entry["devices"])), FaultHistory.from_dict(entry["history"])
        return cls(str(entry["vendor"]), Identity.from_dict(entry), devices, entry["state"], history)

    def to_dict(self) -> dict[str, Any]:
        return {
            "vendor": self.vendor,
            **self.identity.to_dict(),
            "devices": list(map(_serialize_device, self.devices)),
            "state": self.state,
            "history": self.history.to_dict(),
        }

    def store_devices(self, devices: list[Device]) -> None:
        self.devices = [_parse_device(_serialize_device(device)) for device in devices]

    def list_kernel_faults(self, settings: ScanSettings) -> list[Fault]:
        """Return the active faults that have an error number. Unlike the kernel log, they outlast a reboot."""
        faults = (entry.fault for entry in self.history.active_entries)
        return [fault for fault in faults if fault.error_number and fault.error_number not in settings.xid_ignore]

    def build_absent_devices(self, settings: ScanSettings) -> list[Device]:
        """Return the recorded devices as unhealthy ones, under the names that `settings` give them."""
        faults = build_lost_faults(self.list_kernel_faults(settings))
        devices = []
        for recorded in self.devices:
            device = replace(recorded, pci=self.identity.pci, serial=self.identity.serial, faults=faults)
            rules = settings.list_sharing_rules(replace(device, resource=device.native_resource or device.resource))
            # A condition cannot be evaluated without the card, so its rule applies if it gave the recorded name.
            rule = next(
                rule
                for rule in rules
                if not rule.select or (rule.name, rule.replicas) == (device.resource, device.replicas)
            )
            devices.append(replace(device, resource=rule.name, replicas=rule.replicas))
        return devices


def build_lost_faults(kernel_faults: list[Fault]) -> tuple[Fault, ...]:
    """Return the faults of a device that has vanished after `kernel_faults`."""
    cause = f" after: {kernel_faults[0].message}" if kernel_faults else ""
    return Fault(LOST_CODE, f"it has vanished{cause}", recovery_action="reboot"), *kernel_faults


def _serialize_device(device: Device) -> dict[str, Any]:
    return {
        "id": device.id,
        "vendor": device.vendor,
        "hardware_vendor": device.hardware_vendor,
        "resource": device.resource,
        "native_resource": device.native_resource,
        "replicas": device.replicas,
        "model": device.model,
        "memory_mib": device.memory_mib,
        "numa": device.numa,
        "parent": device.parent,
    }


def _parse_device(entry: dict[str, Any]) -> Device:
    return Device(
        str(entry["id"]),
        str(entry["vendor"]),
        str(entry["resource"]),
        hardware_vendor=parse_optional_text(entry["hardware_vendor"]),
        native_resource=parse_optional_text(entry["native_resource"]),
        replicas=int(entry["replicas"]),
        model=parse_optional_text(entry["model"]),
        memory_mib=None if entry["memory_mib"] is None else int(entry["memory_mib"]),
        numa=None if entry["numa"] is None else int(entry["numa"]),
        parent=parse_optional_text(entry["parent"]),
    )
