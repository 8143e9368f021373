"""The discovery interface, and helpers for its implementations. CONTRIBUTING.md explains how to add a vendor."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from .._host import Host
from .._labels import Labels
from .._model.device import ContainerEdits, Device, Fault, Mount, RecoveryAction
from .._model.kernel_event import KernelEvent
from .._model.sharing import SharingRule
from .._problems.faults import HARDWARE_FAILURE_CODES
from .._problems.problem import Problem
from .._system.pci import PciFunction, normalize_address
from .scan_context import ScanContext
from .spec import VendorSpec

PROCESSING_ACCELERATOR = 0x1200
"""A PCI class and subclass."""


class DeviceEdits(NamedTuple):
    """What a container gets with one particular device, in addition to the vendor's `ContainerEdits`."""

    env: Mapping[str, str] = {}
    writable_mounts: Mapping[str, str] = {}
    """Maps a path in the container to a path on the host."""
    exclusive_reason: str | None = None
    """If set, the error message for a container that requests this device together with any other id."""
    list_env: Mapping[str, str] = {}
    """Each variable is set to the comma-separated values of all the container's devices."""


class DiscoveryBackend:
    """Finds a vendor's devices. A subclass sets `spec`, and implements `discover_devices` and `get_labels`."""

    spec: ClassVar[VendorSpec]
    default_resource: ClassVar[str]
    """Required unless `get_resource_name` is overridden."""
    pci_classes: ClassVar[tuple[int, ...]] = (PROCESSING_ACCELERATOR,)
    pci_drivers: ClassVar[tuple[str, ...]] = ()
    """Empty accepts any driver: for a vendor whose driver name is undocumented, and whose cards no other binds."""
    model_names: ClassVar[dict[int, str]] = {}
    """By PCI device id. Used when neither the driver nor the vendor's tool reports a model."""

    @property
    def name(self) -> str:
        return self.spec.name

    # PCI functions. These are also called when no driver is loaded.

    def is_accelerator(self, function: PciFunction) -> bool:
        return function.pci_class in self.pci_classes

    def get_exclusion_reason(self, host: Host, function: PciFunction) -> str | None:
        """Return why `function` is not managed, as a predicate such as "is integrated graphics", or None."""
        return None

    def is_bound_to_driver(self, function: PciFunction) -> bool:
        return function.driver in self.pci_drivers if self.pci_drivers else function.driver is not None

    def has_non_pci_devices(self, host: Host) -> bool:
        """Return whether `discover_devices` must be called on a host without the vendor's PCI functions."""
        return False

    def get_resource_name(self, function: PciFunction) -> str:
        return self.default_resource

    def create_unhealthy_device(self, function: PciFunction, reason: str, code: str = "device-uninitialized") -> Device:
        """Return a device that represents `function`, for which the driver has created none."""
        return Device(
            function.address,
            self.name,
            self.get_resource_name(function),
            self.model_names.get(function.device_id),
            pci=function.address,
            numa=function.numa,
            driver=function.driver,
        ).with_fault(reason, code)

    # The steps of a scan, in the order of their calls.

    def discover_devices(self, context: ScanContext) -> list[Device]:
        """Return the physical devices. Read sysfs and procfs first, so that a failing tool loses only details."""
        raise NotImplementedError

    def list_partitions(self, context: ScanContext) -> list[Device]:
        """Return the schedulable devices: each of `context.physical_devices`, or its partitions."""
        return context.physical_devices

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        """Return what a container needs with any of the vendor's devices."""
        return ContainerEdits()

    def get_labels(self, context: ScanContext) -> Labels:
        """Return the vendor's Node labels. Called only if at least one physical device is healthy."""
        raise NotImplementedError

    def has_fixed_link_width(self, context: ScanContext, function: PciFunction) -> bool:
        """Return whether a PCIe link of `function` that is narrower than its maximum is a fault."""
        return True

    def validate_sharing(self, device: Device, rule: SharingRule) -> str | None:
        """Return why the strategy of `rule` cannot share `device`, as a predicate such as "cannot ...", or None.

        Called only for a strategy that enforces limits. Time-slicing works with every device.
        """
        return f"is not supported for {device.backend_name} devices"

    # The kernel log and the driver.

    @staticmethod
    def parse_kernel_message(message: str) -> KernelEvent | None:
        """Return the fault or recovery that `message`, a line of the kernel log, reports."""
        return None

    def get_recovery_action(self, error_number: int) -> RecoveryAction:
        """Classify a stored fault that has an `error_number` and no recorded recovery action."""
        return "reset"

    def get_fault_code(self, error_number: int | None) -> str:
        """Return the code of a fault in the kernel log that has `error_number`."""
        return "kernel-fault"

    def is_hardware_failure(self, fault: Fault) -> bool:
        """Return whether `fault` is an error and a defect of its card, and so counts towards the card's lockout."""
        return fault.severity == "error" and fault.code in HARDWARE_FAILURE_CODES

    def create_device_nodes(self, host: Host) -> None:
        """Create the device nodes that neither loading the kernel modules nor running the vendor's tool creates."""

    # Called by the agent only.

    def check_device_health(self, host: Host, devices: Sequence[Device]) -> list[Problem]:
        """Mark those of the vendor's `devices` whose configured state is not in effect, and return the problems.

        Called after each scan, also if `devices` is empty. The playbooks' scans skip it, because they run before
        the roles that establish that state.
        """
        return []

    def get_device_edits(self, device: Device) -> DeviceEdits:
        return DeviceEdits()


def filter_healthy_devices(devices: Iterable[Device]) -> list[Device]:
    return [device for device in devices if device.healthy]


def find_existing_nodes(host: Host, *paths: str) -> dict[str, str]:
    """Map each of `paths` that exists to itself. A directory is replaced by the device nodes in it."""
    device_nodes = {}
    for path in filter(host.exists, paths):
        children = [f"{path.rstrip('/')}/{name}" for name in host.list_directory(path)]
        device_nodes.update(find_existing_nodes(host, *children) if host.path(path).is_dir() else {path: path})
    return device_nodes


def find_existing_mounts(host: Host, *paths: str) -> list[Mount]:
    return [Mount(path, (path,)) for path in paths if host.exists(path)]


def find_tool_mounts(
    host: Host, *names: str, extra_search_paths: tuple[str, ...] = (), target_directory: str = "/usr/bin"
) -> list[Mount]:
    """Return a mount into `target_directory` for each installed tool in `names`."""
    paths = {name: host.find_tool(name, extra_search_paths) for name in names}
    return [Mount(path, (f"{target_directory}/{name}",)) for name, path in paths.items() if path]


def read_machine_name(host: Host) -> str:
    return host.read("/sys/class/dmi/id/product_name") or "unknown"


def get_block_pci_address(block: dict[str, str], section: str, *keys: str) -> str | None:
    """Return the PCI address from the domain, bus, device and function `keys`, or None if `block` lacks one."""
    return normalize_address("{}:{}:{}.{}".format(*(block.get(f"{section}/{key}") for key in keys)))
