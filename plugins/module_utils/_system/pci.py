"""PCI functions, from sysfs."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import takewhile

from .._host import Host

DEVICES_DIRECTORY = "/sys/bus/pci/devices"
ADDRESS_PATTERN = re.compile(r"([0-9a-f]{1,8}):([0-9a-f]{1,2}):([0-9a-f]{1,2})\.([0-7])", re.IGNORECASE)
PASSTHROUGH_DRIVERS = re.compile(r".*vfio.pci|pci-stub|pciback")


@dataclass(frozen=True)
class PciFunction:
    """One PCI function. It may be part of a board, or hold several devices."""

    address: str
    vendor_id: int
    device_id: int
    pci_class: int
    """Class and subclass, as in 0x0302."""
    driver: str | None
    numa: int | None
    bridges: tuple[str, ...]

    @property
    def directory(self) -> str:
        return f"{DEVICES_DIRECTORY}/{self.address}"

    @property
    def upstream_ports(self) -> tuple[str, ...]:
        """The addresses of the PCIe ports above the function, nearest first, up to its root port."""
        return tuple(takewhile(ADDRESS_PATTERN.fullmatch, reversed(self.bridges)))

    @property
    def is_passthrough(self) -> bool:
        return bool(PASSTHROUGH_DRIVERS.fullmatch(self.driver or ""))


def normalize_address(text: str | None) -> str | None:
    """Convert `text`, a PCI address in any tool's format, to that of sysfs. Return None if it is not an address."""
    match = ADDRESS_PATTERN.fullmatch((text or "").strip())
    return "{:04x}:{:02x}:{:02x}.{:x}".format(*(int(part, 16) for part in match.groups())) if match else None


def list_functions(host: Host, vendor_ids: Container[int]) -> list[PciFunction]:
    functions = []
    for name in host.list_directory(DEVICES_DIRECTORY):
        directory = f"{DEVICES_DIRECTORY}/{name}"
        vendor_id = int(host.read(f"{directory}/vendor") or "0", 16)
        if vendor_id in vendor_ids:
            numa = int(host.read(f"{directory}/numa_node") or "-1")
            functions.append(
                PciFunction(
                    address=name,
                    vendor_id=vendor_id,
                    device_id=int(host.read(f"{directory}/device") or "0", 16),
                    pci_class=int(host.read(f"{directory}/class") or "0", 16) >> 8,
                    driver=host.read_link_name(directory, "driver"),
                    numa=numa if numa >= 0 else None,
                    bridges=tuple(part for part in host.resolve(directory).split("/")[:-1] if ":" in part),
                )
            )
    return functions


def get_binding_id(host: Host, address: str) -> int | None:
    """Return a number that changes whenever a driver binds the function at `address`, or None if it is unbound."""
    try:
        return (host.path(f"{DEVICES_DIRECTORY}/{address}") / "driver").lstat().st_ino
    except OSError:
        return None
