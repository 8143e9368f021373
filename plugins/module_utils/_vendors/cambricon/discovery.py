"""Discovers Cambricon MLUs from procfs and cnmon."""

from __future__ import annotations

from ..._backend.advice import format_custom_advice
from ..._backend.discovery import DiscoveryBackend, filter_healthy_devices, find_existing_nodes, find_tool_mounts
from ..._backend.scan_context import ScanContext
from ..._host import Host
from ..._labels import Labels, build_labels
from ..._model.device import ContainerEdits, Device, filter_smallest_model
from ..._system.pci import PciFunction
from ..._text import parse_key_values
from . import cnmon, health
from .cnmon import Mlu
from .spec import SPEC

PROCFS_DIRECTORY = "/proc/driver/cambricon/mlus"
AUXILIARY_NODE_PREFIXES = ("cambricon_ipcm", "commu", "cmsg_ctrl", "cambr-msgq:", "cambr-rpc:")
"""A card has these nodes too, with the number of its main node."""
PCI_DEVICE_IDS = (0x100, 0x220, 0x270, 0x290, 0x365, 0x370, 0x560, 0x570, 0x580, 0x585, 0x590)
MLU100_ID = 0x100
SHARED_NODES = ("/dev/cambricon_ctl", "/dev/cambricon_gdr", "/dev/cnmon_dev", "/dev/cncodec_dev")


class CambriconDiscovery(DiscoveryBackend):
    spec = SPEC
    default_resource = "cambricon.com/mlu"
    model_names = {device_id: f"MLU{device_id:x}" for device_id in PCI_DEVICE_IDS}

    def is_accelerator(self, function: PciFunction) -> bool:
        return True  # the vendor makes no other PCI devices, and the class of its early cards is undocumented

    def has_non_pci_devices(self, host: Host) -> bool:
        return bool(host.list_numbered_nodes("cambricon_c10Dev") or host.list_numbered_nodes("cambricon_dev"))

    def discover_devices(self, context: ScanContext) -> list[Device]:
        # The MLU100's driver publishes nothing about its nodes, and the output of its cnmon is undocumented.
        devices = [
            Device(
                node.removeprefix("/dev/"),
                self.name,
                self.default_resource,
                self.model_names[MLU100_ID],
                device_nodes=[node],
            )
            for node in context.host.list_numbered_nodes("cambricon_c10Dev").values()
        ]
        if not context.functions and not devices:
            shared_nodes = list(find_existing_nodes(context.host, *SHARED_NODES))
            advice = format_custom_advice(self.default_resource, "cambricon_dev[0-9]+", shared_nodes)
            message = f"/dev has cambricon_dev nodes with no PCI card, as on an edge SoC. {advice}"
            context.report_problem("not-ours", message)
        functions = [function for function in context.functions if function.device_id != MLU100_ID]
        report = _query_cards(context, len(functions)) if functions else {}
        results = {address: mlu.faults if mlu else None for address, mlu in report.items()}
        for function in functions:
            if device := self._create_device(context, function, report.get(function.address)):
                devices.append(device)
                if results:
                    health.check_device(context, device, results)
        return devices

    def _create_device(self, context: ScanContext, function: PciFunction, mlu: Mlu | None) -> Device | None:
        host, address = context.host, function.address
        information = parse_key_values(host.read(f"{PROCFS_DIRECTORY}/{address}/information"))
        if not (node := information.get("Device inode path")):
            return None
        version = information.get("Driver Version") or (mlu.driver_version if mlu else None)
        context.driver_version = (
            version.removeprefix("v") if version else host.read("/sys/module/cambricon_drv/version")
        )
        node_number = node.removeprefix("/dev/cambricon_dev")
        auxiliary_nodes = find_existing_nodes(host, *(f"/dev/{name}{node_number}" for name in AUXILIARY_NODE_PREFIXES))
        reported_model = information.get("Device name") or (mlu.model if mlu else None)
        return Device(
            address,
            self.name,
            self.default_resource,
            model=reported_model or self.model_names.get(function.device_id),
            memory_mib=mlu.memory_mib if mlu else None,
            pci=address,
            serial=mlu.serial if mlu else None,
            device_nodes=[node, *auxiliary_nodes],
        )

    def get_labels(self, context: ScanContext) -> Labels:
        model = filter_smallest_model(filter_healthy_devices(context.physical_devices))[0].model
        return build_labels({"Model": model, "DriverVersion": context.driver_version and f"v{context.driver_version}"})

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        return ContainerEdits(find_existing_nodes(context.host, *SHARED_NODES), find_tool_mounts(context.host, "cnmon"))


def _query_cards(context: ScanContext, card_count: int) -> dict[str, Mlu | None]:
    """Run cnmon. If a command line makes the report ambiguous, query each card alone: its block then comes first."""
    report = context.run_query(["cnmon", "info"], cnmon.parse_info, is_health_query=True) or {}
    if None in report.values():
        for index in range(card_count):
            command = ["cnmon", "info", "-c", str(index)]
            card_report = context.run_query(command, cnmon.parse_first_card, is_health_query=True, optional=True)
            report = {**report, **(card_report or {})}
    return report


BACKEND = CambriconDiscovery()
