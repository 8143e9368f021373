"""What a simulated card is, and what a vendor's simulation must provide."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Union


class Link(NamedTuple):
    target: str


class DeviceNode(NamedTuple):
    """Where the real major is dynamic, one from the ranges for local use, so that it is no driver's on the host."""

    major: int
    minor: int
    mode: int = 0o666


class Library(NamedTuple):
    soname: str
    version: str = ""
    """Written after the library's end, so that a test can tell which one a container got."""


class Tool(NamedTuple):
    """An executable that hands its arguments to the simulation."""

    name: str


Entry = Union[str, bytes, Link, DeviceNode, Library, Tool]
Tree = dict[str, Entry]


def build_attribute_files(directory: str, values: dict[str, Any]) -> Tree:
    """Build one sysfs attribute file in `directory` for each of `values`."""
    return {f"{directory}/{name}": f"{value}\n" for name, value in values.items()}


class Model(NamedTuple):
    pci_id: int
    name: str
    memory_mib: int
    pci_class: int = 0x120000


@dataclass
class Card:
    vendor: str
    model: str
    address: str
    number: int
    """The N of its device node, which deliberately does not follow PCI order."""
    numa: int
    held_by: str | None = None
    """A driver other than the vendor's, such as vfio-pci."""
    slices: list[str] = field(default_factory=list)
    """MIG profiles, vNPU templates, or one entry for each vGCU or AMD partition."""
    fault: str | None = None
    driver_version: str = ""
    """That of the loaded module, if its file names one."""
    state: dict[str, Any] = field(default_factory=dict)
    """What the vendor's tool has changed."""
    root_port: str | None = None
    """The address of the PCIe port above it. None if it is on the root bus, as in many virtual machines."""
    fault_until: str | None = None
    """`reset` or `reboot`, whichever is the least that clears `fault`. None if the fault is permanent."""

    @property
    def bus(self) -> str:
        return self.address[5:7]

    @property
    def sysfs(self) -> str:
        return f"/sys/bus/pci/devices/{self.address}"

    @property
    def serial(self) -> str:
        return f"165{int(self.bus, 16):010d}"

    def get_uuid(self, part: object = "") -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.address}/{part}"))


class UnknownArgumentsError(Exception):
    """A fake tool accepts only what the real tool is known to accept."""


class ToolError(Exception):
    """The real tool would print this and end with that status."""

    def __init__(self, output: str, status: int) -> None:
        super().__init__(output)
        self.status = status


class Simulation:
    pci_vendor: ClassVar[int]
    models: ClassVar[dict[str, Model]]
    modules: ClassVar[tuple[str, ...]]
    """The first one binds the cards and loads at boot."""
    pci_driver: ClassVar[str]
    faults: ClassVar[tuple[str, ...]] = ()
    """The values of `Card.fault` that only this vendor has. Each is named after the fault code that it causes."""

    def build_installed_files(self) -> Tree:
        """Build the files that the vendor's driver packages install."""
        return {}

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        """Build the files that the loaded driver creates for `cards` in /dev, /proc and /sys."""
        raise NotImplementedError

    def reset_volatile_state(self, card: Card) -> None:
        """Reset the state that `card` loses at a boot or a driver reload."""

    def run_tool(self, arguments: list[str], cards: list[Card]) -> str:
        """Return the output of the vendor's tool for `arguments`. The command may modify `cards`."""
        raise UnknownArgumentsError
