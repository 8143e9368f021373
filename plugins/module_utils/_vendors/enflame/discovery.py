"""Discovers Enflame GCUs and vGCUs from sysfs, /dev and efsmi."""

from __future__ import annotations

import time

from ..._backend import libraries
from ..._backend.discovery import (
    DiscoveryBackend,
    filter_healthy_devices,
    find_existing_mounts,
    find_existing_nodes,
    find_tool_mounts,
    read_machine_name,
)
from ..._backend.scan_context import ScanContext
from ..._labels import Labels, build_labels
from ..._model.device import ContainerEdits, Device, Mount, filter_smallest_model, get_common_value, get_min_memory
from ..._system import pci
from . import efsmi, health
from .spec import CREATED_TIMESTAMP_LABEL, SPEC, UPDATED_TIMESTAMP_LABEL

BUS_ID_DIRECTORY = "/sys/module/enflame/drivers/pci:enflame/busid"
FAMILIES = {"T10": "LEO"}
VGCUS_PER_CARD = {**dict.fromkeys(("T10", "T11", "T20", "T21", "T30", "T31"), 4), "I20": 2, "I21": 2}


class EnflameDiscovery(DiscoveryBackend):
    spec = SPEC
    default_resource = "enflame.com/gcu"
    model_names = {
        0x0001: "T10",
        0x0003: "T10",
        0x0002: "T11",
        0x0021: "T20",
        0x0022: "T20",
        0x0023: "T21",
        0x0024: "T21",
        0x8011: "I10",
        0x8012: "I10L",
        0x8001: "I20",
        0x8031: "S6",
        0x8032: "S6",
        0xC031: "S30",
        0xC032: "S90",
        0xC033: "S60G",
        0xC035: "S60",
        0xC041: "L300",
        0xC042: "L600",
    }

    def discover_devices(self, context: ScanContext) -> list[Device]:
        report = context.run_query(["efsmi", "-q"], efsmi.parse_query, is_health_query=True, optional=True)
        if not report and not context.timed_out:
            report = context.run_query(["efsmi"], efsmi.parse_table, is_health_query=True)
        context.driver_version = report.driver_version if report else None
        gcus, nodes = report.gcus if report else {}, context.host.list_numbered_nodes("gcu").values()
        names = {*context.host.list_directory(BUS_ID_DIRECTORY), *(node.removeprefix("/dev/") for node in nodes)}
        devices = [
            self._create_device(context, name, gcus) for name in sorted(names) if name.removeprefix("gcu").isdecimal()
        ]
        health.check_devices(context, devices, {address: gcu.health for address, gcu in gcus.items()})
        return devices

    def _create_device(self, context: ScanContext, node_name: str, gcus: dict[str, efsmi.Gcu]) -> Device:
        """Create the device of /dev/<node_name>. If its PCI address is unknown, use the values common to `gcus`."""
        # Only this file of the driver maps a node to a card: efsmi numbers the cards independently.
        address = pci.normalize_address(context.host.read(f"{BUS_ID_DIRECTORY}/{node_name}"))
        pci_ids = [function.device_id for function in context.functions if address in (None, function.address)]
        candidates = [gcu for gcu_address, gcu in gcus.items() if address in (None, gcu_address)]
        reported_model = get_common_value(gcu.model for gcu in candidates)
        return Device(
            address or node_name,
            self.name,
            self.default_resource,
            model=reported_model or get_common_value(map(self.model_names.get, pci_ids)),
            memory_mib=get_common_value(gcu.memory_mib for gcu in candidates),
            pci=address,
            serial=get_common_value(gcu.serial for gcu in candidates),
            device_nodes=[f"/dev/{node_name}"],
        )

    def list_partitions(self, context: ScanContext) -> list[Device]:
        cards, nodes = context.physical_devices, context.host.list_numbered_nodes("vgcu")
        if not nodes:
            return cards
        # No file tells which card a vGCU is on, so each gets the values of the smallest card.
        model, memory_mib = get_common_value(card.model for card in cards), get_min_memory(cards)
        vgcu_count = VGCUS_PER_CARD.get(model or "")
        vgcus = [
            Device(
                f"VGCU-{index}",
                self.name,
                "enflame.com/vgcu",
                model,
                memory_mib=_round_down_to_gibibytes(memory_mib) // vgcu_count if memory_mib and vgcu_count else None,
                driver=get_common_value(card.driver for card in cards),
                device_nodes=[node],
                edits_key=self.name,
            )
            for index, node in nodes.items()
        ]
        for vgcu in vgcus:
            health.check_vgcu(vgcu, cards)
        return vgcus

    def get_labels(self, context: ScanContext) -> Labels:
        if not (healthy_devices := filter_healthy_devices(context.schedulable_devices)):
            return {}
        devices = filter_smallest_model(healthy_devices)
        resource_name, memory_mib = devices[0].resource.partition("/")[2], get_min_memory(devices)
        family = FAMILIES.get(devices[0].model or "", "UNKNOWN")
        values = {
            "present": True,
            "count": len(devices),
            "machine": read_machine_name(context.host),
            "memory": _round_down_to_gibibytes(memory_mib) if memory_mib and resource_name == "gcu" else memory_mib,
            "model": devices[0].model,
            "family": family,
            "product": family.lower(),
            "driverVer": context.driver_version,
        }
        timestamp = time.strftime("%Y-%m-%d-%H-%M-%S")
        labels = build_labels(values, f"enflame.com/{resource_name}.")
        return {**labels, CREATED_TIMESTAMP_LABEL: timestamp, UPDATED_TIMESTAMP_LABEL: timestamp}

    def get_container_edits(self, context: ScanContext) -> ContainerEdits:
        host = context.host
        mounts = find_tool_mounts(host, "efsmi") + find_existing_mounts(host, "/lib/firmware/enflame_ucode_bin")
        library_paths = ("/usr/lib/libefml.so", *libraries.list_loader_paths("libefml.so"))
        if library := next(filter(host.exists, library_paths), None):
            mounts.append(Mount(library, library_paths))
        else:
            context.report_problem("library-missing", f"there is no {library_paths[0]}, so pods would get none")
        return ContainerEdits(find_existing_nodes(host, "/dev/gcuctl"), mounts, env={"ENFLAME_VISIBLE_DEVICES": "void"})


def _round_down_to_gibibytes(memory_mib: int) -> int:
    """Return `memory_mib` rounded down to a multiple of 1024."""
    return memory_mib // 1024 * 1024


BACKEND = EnflameDiscovery()
