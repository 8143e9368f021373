"""Discovers NVIDIA GPUs from procfs and nvidia-smi."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Sequence

from ..._backend import libraries
from ..._backend.discovery import DeviceEdits, DiscoveryBackend
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._labels import Labels
from ..._model.device import ContainerEdits, Device, Fault, RecoveryAction
from ..._model.kernel_event import KernelEvent
from ..._model.sharing import SharingRule
from ..._problems.problem import Problem
from ..._system.pci import PciFunction
from ..._text import parse_key_values
from . import container_edits, csv_report, gfd_labels, health, mig_devices, mps_clients, platform_gpu, smi_parser, xids
from .checks import fabric, nvlink
from .scan_state import get_scan_state
from .smi_client import SmiClient
from .smi_parser import Report, Rows
from .spec import SPEC

PROCFS_DIRECTORY = "/proc/driver/nvidia/gpus"
NVSWITCH_DIRECTORY = "/proc/driver/nvidia-nvswitch/devices"
VGA_CLASS, FIRST_MAXWELL_ID = 0x0300, 0x1340


class NvidiaDiscovery(DiscoveryBackend):
    spec = SPEC
    default_resource = "nvidia.com/gpu"
    pci_classes = (VGA_CLASS, 0x0302)
    pci_drivers = ("nvidia",)

    def get_exclusion_reason(self, host: Host, function: PciFunction) -> str | None:
        is_legacy_display = function.pci_class == VGA_CLASS and function.device_id < FIRST_MAXWELL_ID
        if is_legacy_display and not self.is_bound_to_driver(function):
            return "is a display card too old for any current driver"
        return None

    def has_non_pci_devices(self, host: Host) -> bool:
        return platform_gpu.find_platform_gpu(host, has_pci_gpus=False) is not None

    def discover_devices(self, context: ScanContext) -> list[Device]:
        host, state, is_monitoring = context.host, get_scan_state(context), context.tool_runner.is_monitoring
        if description := platform_gpu.find_platform_gpu(host, has_pci_gpus=bool(context.functions)):
            context.report_problem("gpu-not-on-pci", f"{description} is not on the PCI bus, and is not advertised")
        if not context.functions:
            return []
        # This runs first, because a hung nvidia-smi would use up the scan's timeout.
        state.linker_cache = libraries.read_linker_cache(context)
        module_version = _read_module_version(host)
        client = SmiClient(context, module_version)
        queried_health = client.query_health() if is_monitoring else {}
        rows, report = _read_report(client)
        context.driver_version = module_version or (report.driver_version if report else None)
        context.driver_details["cuda"] = report.cuda_version if report else None
        context.driver_details["nvswitches"] = len(host.list_directory(NVSWITCH_DIRECTORY))
        devices = [
            device for function in context.functions if (device := self._create_device(context, function, report))
        ]
        for device in devices:
            address = device.pci or ""
            gpu = report.gpus.get(address) if report else None
            results = (client.inaccessible_gpus.get(address), queried_health.get(address), gpu)
            health.check_smi_results(context, device, list(filter(None, results)), is_unlisted=bool(report and not gpu))
        if report:
            _add_compute_capability(client, devices, rows)
            fabric.check_registration(context, devices)
        if report and is_monitoring:
            _add_nvlink_groups(client, devices)
            if len(devices) > 1 and not client.selection_arguments:
                nvlink.check_links(context, devices, client.query_nvlinks())
            if _has_unconfirmed_warning(report, queried_health):
                client.repeat_report()
        health.check_library_versions(context, devices, module_version, state.linker_cache or {})
        return devices

    def _create_device(self, context: ScanContext, function: PciFunction, report: Report | None) -> Device | None:
        information = _read_information(context.host, function)
        gpu = report.gpus.get(function.address) if report else None
        minor = information.get("Device Minor", str(gpu and gpu.minor))
        # Until a client has opened the GPU, procfs has question marks for its UUID.
        candidates = (information.get("GPU UUID"), gpu and gpu.uuid)
        uuid = next((candidate for candidate in candidates if candidate and "?" not in candidate), None)
        if not uuid or not minor.isdecimal():
            return None
        device = Device(uuid, self.name, self.default_resource, information.get("Model"), pci=function.address)
        device.device_nodes = [f"/dev/nvidia{minor}"]
        if gpu:
            device.model, device.memory_mib = gpu.model or device.model, gpu.memory_mib
            device.serial = gpu.serial
            device.details = {"mig": gpu.mig, "clique": gpu.clique}
            if gpu.unified_memory:
                device.details["unified_memory"] = True
            health.check_license(context, device, gpu.license_status)
        get_scan_state(context).mig_instances[uuid] = gpu.instances if gpu else {}
        return device

    def list_partitions(self, context: ScanContext) -> list[Device]:
        return mig_devices.list_schedulable_devices(context)

    def get_labels(self, context: ScanContext) -> Labels:
        return gfd_labels.build_gfd_labels(context)

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        return container_edits.build_container_edits(context)

    def has_fixed_link_width(self, context: ScanContext, function: PciFunction) -> bool:
        # A GPU that shares the CPU's memory has one lane of 16, and another interconnect for data.
        devices = (device for device in context.physical_devices if device.pci == function.address)
        return not any(device.details.get("unified_memory") for device in devices)

    def get_device_edits(self, device: Device) -> DeviceEdits:
        return mps_clients.build_client_edits(device) if device.sharing_limits else super().get_device_edits(device)

    def validate_sharing(self, device: Device, rule: SharingRule) -> str | None:
        return mps_clients.validate_rule(device, rule)

    def check_device_health(self, host: Host, devices: Sequence[Device]) -> list[Problem]:
        return health.check_mps_daemons(host, devices) + health.check_mig_layout(host, devices)

    @staticmethod
    def parse_kernel_message(message: str) -> KernelEvent | None:
        return xids.parse_kernel_message(message)

    def get_recovery_action(self, error_number: int) -> RecoveryAction:
        return xids.get_recovery_action(error_number)

    def get_fault_code(self, error_number: int | None) -> str:
        return "sxid" if error_number and error_number >= xids.MIN_SXID else "xid"

    def is_hardware_failure(self, fault: Fault) -> bool:
        return fault.error_number in xids.HARDWARE_XIDS or super().is_hardware_failure(fault)

    def create_device_nodes(self, host: Host) -> None:
        if major := re.search(r"^\s*(\d+) nvidia-uvm$", host.read("/proc/devices") or "", re.MULTILINE):
            for minor, node in enumerate(("/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")):
                path, device_number = host.path(node), os.makedev(int(major[1]), minor)
                if not path.exists() or path.stat().st_rdev != device_number:
                    path.unlink(missing_ok=True)
                    os.mknod(path, stat.S_IFCHR, device_number)
                    path.chmod(0o666)  # the mode that nvidia-modprobe sets


def _read_information(host: Host, function: PciFunction) -> dict[str, str]:
    return parse_key_values(host.read(f"{PROCFS_DIRECTORY}/{function.address}/information"))


def _read_module_version(host: Host) -> str | None:
    banner = re.search(r"Kernel Module(?: for \S+)?\s+(\d+\.[\d.]+)", host.read("/proc/driver/nvidia/version") or "")
    return host.read("/sys/module/nvidia/version") or (banner[1] if banner else None)


def _read_report(client: SmiClient) -> tuple[Rows, Report | None]:
    """Return the rows of the CSV query, if it ran, and the report from that query or from the XML."""
    context = client.context
    rows: Rows = {}
    # The agent queries in the background, and could not fall back to the XML once nvidia-smi is failing.
    # No CSV field has the minor number.
    if not context.tool_runner.is_monitoring and all(
        "Device Minor" in _read_information(context.host, function) for function in context.functions
    ):
        rows, report = csv_report.query_report(client)
        if report or context.timed_out:
            return rows, report
    return rows, client.read_report()


def _has_unconfirmed_warning(report: Report, queried_health: dict[str, health.Health]) -> bool:
    """Return whether the cached `report` has a warning that the more recent `queried_health` lacks."""
    return any(
        set(gpu.warnings) - set(queried_health[address].warnings)
        for address, gpu in report.gpus.items()
        if address in queried_health
    )


def _add_compute_capability(client: SmiClient, devices: list[Device], rows: Rows) -> None:
    rows = rows or client.query_fields("compute_cap")  # old drivers reject this field
    for device in devices:
        value = rows.get(device.pci or "", {}).get("compute_cap", "")
        device.details["compute"] = value if re.fullmatch(r"[1-9]\d*\.\d+", value) else None


def _add_nvlink_groups(client: SmiClient, devices: list[Device]) -> None:
    # Two GPUs leave no choice of placement. `topo` has no option to exclude an inaccessible GPU.
    if len(devices) <= 2 or client.selection_arguments:
        return
    groups = client.run_optional_query(["nvidia-smi", "topo", "-m"], smi_parser.parse_nvlink_groups)
    rows = client.query_fields("index")
    for device in devices:
        index = rows.get(device.pci or "", {}).get("index", "")
        if groups and index.isdecimal() and int(index) in groups:
            device.link_group = f"nvlink{groups[int(index)]}"


BACKEND = NvidiaDiscovery()
