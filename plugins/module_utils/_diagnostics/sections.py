"""Selects the content of an archive. Each section runs in a thread of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from .._agent import files as agent_files
from .._backend.diagnostics import Command
from .._drivers.record import RECORD as DRIVER_RECORD
from .._host import Host
from .._maintenance.stopped_record import STOPPED_FILE
from .._model.facts import DeviceFacts
from .._packages.record import RECORD as PACKAGE_RECORD
from .._paths import BURN_IN_DIRECTORY, DAEMONSET_RECORD, REPAIR_RECORD
from .._registry.diagnostics import DIAGNOSTICS_BACKENDS
from .._registry.discovery import DISCOVERY_BACKENDS
from .._registry.spec import VENDOR_SPECS
from .._scan.counts import CARD_COUNT_RECORD
from .._scan.device_record import DEVICE_RECORD
from .._scan.faults import FAULT_RECORD
from .._scan.overrides import OVERRIDE_RECORD
from .._system import kernel_modules, pci
from .._system.unit_files import UNIT_DIRECTORY
from .collector import READ_TIMEOUT, Collector
from .logs import collect_journal, collect_kernel_buffer

Section = Callable[[Collector], None]

# An allowlist. The record of runtime edits is not in it, because it holds whole configs, with registry passwords.
STATE_FILES = (
    agent_files.CONFIG,
    agent_files.STATUS,
    agent_files.TOOL_CACHE,
    agent_files.NODE_RECORD,
    DEVICE_RECORD,
    FAULT_RECORD,
    OVERRIDE_RECORD,
    CARD_COUNT_RECORD,
    DAEMONSET_RECORD,
    DRIVER_RECORD,
    PACKAGE_RECORD,
    STOPPED_FILE,
    REPAIR_RECORD,
)
CONFIG_PATTERNS = (f"{UNIT_DIRECTORY}/accel-*.service", "/etc/modprobe.d/accel-*", "/etc/modules-load.d/accel-*")
AGENT_POD_LOGS = "/var/log/pods/*_accel-agent-*/*/*.log"
BURN_IN_STATE = f"{BURN_IN_DIRECTORY}/state.json"
SYSTEM_PATTERNS = (
    "/etc/os-release",
    *(f"/proc/{name}" for name in ("version", "cmdline", "uptime", "modules", "meminfo", "sys/kernel/tainted")),
    *(f"/sys/class/dmi/id/{name}" for name in ("sys_vendor", "product_*", "board_*", "bios_*")),
)
SYSTEM_COMMANDS = {
    "packages-dpkg.txt": ("dpkg-query", "--show"),
    "packages-rpm.txt": ("rpm", "--query", "--all"),
    "dkms.txt": ("dkms", "status"),
    "bmc-events.txt": ("ipmitool", "sel", "elist"),
}
PCI_COMMANDS = {"lspci-tree.txt": ("lspci", "-t", "-v"), "lspci.txt": ("lspci", "-D", "-nn", "-vvv")}
PCI_ATTRIBUTES = ("vendor", "device", "subsystem_*", "revision", "numa_node", "uevent", "*_link_*", "aer_*")


def list_sections(host: Host, facts: Mapping[str, Any], days: int) -> dict[str, Section]:
    """Return the sections by name. `facts` is `ansible_facts.accel`, and is empty if the scan has failed."""
    cards = host.reader.run_operation(lambda: _list_cards(host), READ_TIMEOUT)
    devices = [device for device in list_devices(facts) if not device["parent"]]
    sections: dict[str, Section] = {"state": _collect_state, "system": _collect_system}
    units = ["accel-*"]
    for vendor, spec in VENDOR_SPECS.items():
        vendor_devices = [device for device in devices if vendor in (device["vendor"], device["maker"])]
        is_loaded = any(kernel_modules.is_loaded(host, module) for module in spec.kernel_modules)
        if vendor in DIAGNOSTICS_BACKENDS and (cards[vendor] or vendor_devices or is_loaded):
            sections[f"{vendor} tools"] = partial(_collect_vendor_tools, vendor, vendor_devices)
            sections[f"{vendor} files"] = partial(_collect_vendor_files, vendor, cards[vendor])
            units += spec.services
    sections["pci"] = partial(_collect_pci, [card for vendor_cards in cards.values() for card in vendor_cards])
    sections["kernel log"] = partial(_collect_kernel_log, days)
    sections["services"] = partial(_collect_services, units, days)
    return sections


def list_devices(facts: Mapping[str, Any]) -> list[DeviceFacts]:
    """Return the present and the lost devices in `facts`, the unhealthy ones first."""
    devices = [*facts.get("lost_devices", []), *facts.get("devices", [])]
    return sorted(devices, key=lambda device: device["health"] == "healthy")


def _list_cards(host: Host) -> dict[str, list[pci.PciFunction]]:
    functions = pci.list_functions(host, {number for spec in VENDOR_SPECS.values() for number in spec.pci_vendor_ids})
    return {
        vendor: [
            function
            for function in functions
            if function.vendor_id in backend.spec.pci_vendor_ids and backend.is_accelerator(function)
        ]
        for vendor, backend in DISCOVERY_BACKENDS.items()
    }


def _collect_state(collector: Collector) -> None:
    collector.add_files(*(file.path for file in STATE_FILES), BURN_IN_STATE, *CONFIG_PATTERNS, AGENT_POD_LOGS)
    collector.add_command("logs", Command(("accel-agent", "history")), "fault-history.txt")


def _collect_system(collector: Collector) -> None:
    collector.add_files(*SYSTEM_PATTERNS)
    for name, arguments in SYSTEM_COMMANDS.items():
        collector.add_command("system", Command(arguments), name)


def _collect_pci(cards: Sequence[pci.PciFunction], collector: Collector) -> None:
    port_directories = [
        str(parent)
        for card in cards
        for parent in PurePosixPath(collector.host.resolve(card.directory)).parents
        if parent.name in card.upstream_ports
    ]
    for directory in dict.fromkeys([*(card.directory for card in cards), *port_directories]):
        collector.add_files(*(f"{directory}/{name}" for name in PCI_ATTRIBUTES))
    for name, arguments in PCI_COMMANDS.items():
        collector.add_command("system", Command(arguments), name)


def _collect_kernel_log(days: int, collector: Collector) -> None:
    collect_kernel_buffer(collector)
    collect_journal(collector, "kernel-journal.log", ["_TRANSPORT=kernel"], days)  # --dmesg covers only one boot


def _collect_services(units: Sequence[str], days: int, collector: Collector) -> None:
    collect_journal(collector, "services.log", [f"--unit={unit}" for unit in units], days)
    collector.add_command("system", Command(("systemctl", "list-units", "--all", "--no-pager", *units)), "units.txt")


def _collect_vendor_tools(vendor: str, devices: Sequence[DeviceFacts], collector: Collector) -> None:
    backend = DIAGNOSTICS_BACKENDS[vendor]
    for command in (*backend.commands, *backend.list_device_commands(devices)):
        collector.add_command(vendor, command)


def _collect_vendor_files(vendor: str, cards: Sequence[pci.PciFunction], collector: Collector) -> None:
    backend = DIAGNOSTICS_BACKENDS[vendor]
    collector.add_files(
        *(f"/sys/module/{name.replace('-', '_')}/version" for name in VENDOR_SPECS[vendor].kernel_modules)
    )
    collector.add_files(*backend.file_patterns)
    for card in cards:
        collector.add_files(*(f"{card.directory}/{name}" for name in backend.card_attributes))
