"""Renders the metrics in Prometheus' text format."""

from __future__ import annotations

import os
import socket
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...plugins.module_utils._model.device import Device
from ...plugins.module_utils._registry.metrics import METRICS_BACKENDS
from ..snapshot import DeviceSnapshot
from .sample import Sample, list_cards

Labels = Mapping[str, object]
Series = tuple[str, Labels, float]

DCGM = "DCGM_FI_DEV_"
GAUGES = {
    f"{DCGM}GPU_UTIL": "Use of the compute units, in percent.",
    f"{DCGM}MEM_COPY_UTIL": "Use of the memory interface, in percent.",
    f"{DCGM}ENC_UTIL": "Use of the video encoder, in percent.",
    f"{DCGM}DEC_UTIL": "Use of the video decoder, in percent.",
    f"{DCGM}FB_TOTAL": "Device memory, in MiB.",
    f"{DCGM}FB_USED": "Device memory in use, in MiB.",
    f"{DCGM}FB_FREE": "Device memory that is free, in MiB.",
    f"{DCGM}FB_RESERVED": "Device memory that the driver keeps, in MiB.",
    f"{DCGM}GPU_TEMP": "Temperature of the chip, in degrees Celsius.",
    f"{DCGM}MEMORY_TEMP": "Temperature of the memory, in degrees Celsius.",
    f"{DCGM}POWER_USAGE": "Power drawn, in W.",
    f"{DCGM}SM_CLOCK": "Clock of the compute units, in MHz.",
    f"{DCGM}MEM_CLOCK": "Clock of the memory, in MHz.",
    f"{DCGM}XID_ERRORS": "The Xid for which the card is marked unhealthy.",
    f"{DCGM}ROW_REMAP_FAILURE": "1 if a memory row could not be remapped.",
    "accel_device_healthy": "1 if the device can be given to pods.",
    "accel_device_fault": "1 for each fault that a check reports for the device.",
    "accel_device_replicas": "How many times the device is advertised.",
    "accel_device_allocated": "How many of the device's replicas the container holds.",
    "accel_problems": "How many problems of this code the agent sees.",
    "accel_tool_up": "1 if the vendor's tool responded to the queries of the last sample.",
    "accel_sample_timestamp_seconds": "When the values were read.",
}
# promtool refuses a counter whose name does not end in _total, and the names are dcgm-exporter's.
UNTYPED = {
    f"{DCGM}TOTAL_ENERGY_CONSUMPTION": "Energy used since the driver was loaded, in mJ.",
    f"{DCGM}ECC_SBE_VOL_TOTAL": "Corrected memory errors since the last reset.",
    f"{DCGM}ECC_DBE_VOL_TOTAL": "Uncorrectable memory errors since the last reset.",
    f"{DCGM}ECC_DBE_AGG_TOTAL": "Uncorrectable memory errors in the card's life.",
    f"{DCGM}PCIE_REPLAY_COUNTER": "PCIe transfers that were repeated.",
    f"{DCGM}CORRECTABLE_REMAPPED_ROWS": "Memory rows replaced after corrected errors.",
    f"{DCGM}UNCORRECTABLE_REMAPPED_ROWS": "Memory rows replaced after uncorrectable errors.",
}
MEBIBYTE = 1 << 20
RENAMED = {
    "GPU_UTIL": ("GPU_UTIL_RATIO", 0.01),
    "MEM_COPY_UTIL": ("MEMORY_UTIL_RATIO", 0.01),
    "ENC_UTIL": ("ENC_UTIL_RATIO", 0.01),
    "DEC_UTIL": ("DEC_UTIL_RATIO", 0.01),
    "FB_TOTAL": ("FB_CAPACITY_BYTES", MEBIBYTE),
    "FB_USED": ("FB_USED_BYTES", MEBIBYTE),
    "FB_FREE": ("FB_FREE_BYTES", MEBIBYTE),
    "FB_RESERVED": ("FB_RESERVED_BYTES", MEBIBYTE),
    "GPU_TEMP": ("GPU_TEMP_CELSIUS", 1),
    "MEMORY_TEMP": ("MEMORY_TEMP_CELSIUS", 1),
    "POWER_USAGE": ("BOARD_POWER_WATTS", 1),
    "SM_CLOCK": ("SM_CLOCK_HERTZ", 1e6),
    "MEM_CLOCK": ("MEMORY_CLOCK_HERTZ", 1e6),
    "XID_ERRORS": ("XID_ERROR", 1),
    "ROW_REMAP_FAILURE": ("ROW_REMAP_FAILED", 1),
    "TOTAL_ENERGY_CONSUMPTION": ("GPU_ENERGY_JOULES_TOTAL", 0.001),
    "PCIE_REPLAY_COUNTER": ("PCIE_REPLAY_TOTAL", 1),
    "CORRECTABLE_REMAPPED_ROWS": ("ROW_REMAP_CORRECTABLE_TOTAL", 1),
    "UNCORRECTABLE_REMAPPED_ROWS": ("ROW_REMAP_UNCORRECTABLE_TOTAL", 1),
}
"""By dcgm-exporter 4.8's name: its name from 4.9, and the factor that converts a value to that name's base unit."""
for _descriptions in (GAUGES, UNTYPED):
    _descriptions.update(
        {
            DCGM + new_name: f"{DCGM}{name}, under the name and in the unit of dcgm-exporter 4.9."
            for name, (new_name, _factor) in RENAMED.items()
            if DCGM + name in _descriptions
        }
    )
ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
MEMORY_METRICS = ("FB_USED", "FB_FREE", "FB_RESERVED")
FAULT_LABELS = ("code", "severity", "recovery_action", "error_number")


def render_metrics(snapshot: DeviceSnapshot, sample: Sample) -> bytes:
    lines = defaultdict(list)
    for name, labels, value in (*_build_device_series(snapshot, sample), *_build_node_series(snapshot, sample)):
        pairs = (f'{key}="{str(text).translate(ESCAPES)}"' for key, text in labels.items() if text is not None)
        lines[name].append(f"{name}{{{','.join(pairs)}}} {value:.15g}\n")
    return "".join(
        f"# HELP {name} {description}\n# TYPE {name} {metric_type}\n{''.join(lines[name])}"
        for metric_type, descriptions in (("gauge", GAUGES), ("untyped", UNTYPED))
        for name, description in descriptions.items()
        if name in lines
    ).encode(errors="replace")


def _build_node_series(snapshot: DeviceSnapshot, sample: Sample) -> Iterator[Series]:
    counts = Counter((problem.code, problem.problem_type.severity) for problem in snapshot.problems)
    for (code, severity), count in counts.items():
        yield "accel_problems", {"code": code, "severity": severity}, count
    for vendor, is_up in sample.tool_status.items():
        yield "accel_tool_up", {"vendor": vendor}, is_up
    if sample.timestamp:
        yield "accel_sample_timestamp_seconds", {}, round(sample.timestamp, 3)


def _build_device_series(snapshot: DeviceSnapshot, sample: Sample) -> Iterator[Series]:
    devices = [*snapshot.devices, *(device for device in snapshot.scan_result.devices if not device.device_nodes)]
    physical_cards = {card.id: card for card in list_cards(snapshot)}
    for device in devices:
        if device.parent and device.parent not in physical_cards:  # only its partitions remain of a lost card
            physical_cards[device.parent] = replace(device, id=device.parent, parent=None, details={})
    cards = {**{device.id: device for device in devices if not device.parent and device.pci}, **physical_cards}
    indexes = _assign_indexes(list(cards.values()))
    allocated: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for allocation in sample.allocations:
        allocated[allocation.resource, allocation.device_id][allocation.pod, allocation.container] += 1
    reported_cards, cards_with_reported_partitions = set(), set()
    for device in devices:
        card = cards.get(device.parent or device.id, device)
        labels = {**_build_device_labels(device, card, indexes), "resource": device.resource}
        containers = allocated[device.resource, device.id]
        yield from _build_health_series(labels, device)
        yield "accel_device_replicas", labels, device.replicas
        for container, count in containers.items():
            yield "accel_device_allocated", {**labels, **_build_container_labels(*container)}, count
        # A series for each of several containers would count the card several times in every sum.
        labels |= _build_container_labels(*min(containers)) if len(containers) == 1 else {}
        if not device.parent:
            reported_cards.add(device.id)
            yield from _build_reading_series(labels, _get_card_reading(device, sample))
        elif device.id in sample.readings and device.id != device.parent:  # a partition can have its card's id
            cards_with_reported_partitions.add(device.parent)
            yield from _build_reading_series(labels, sample.readings[device.id])
    for card in (card for card in physical_cards.values() if card.id not in reported_cards):
        duplicates = MEMORY_METRICS if card.id in cards_with_reported_partitions else ()
        reading = {name: value for name, value in _get_card_reading(card, sample).items() if name not in duplicates}
        yield from _build_reading_series(_build_device_labels(card, card, indexes), reading)


def _build_health_series(labels: Labels, device: Device) -> Iterator[Series]:
    labels = {**labels, "serial": device.serial}
    yield "accel_device_healthy", labels, device.healthy
    # Faults that differ only in their message or time share a series.
    faults = ((fault.code, fault.severity, fault.recovery_action, fault.error_number) for fault in device.faults)
    for values in dict.fromkeys(faults):
        yield "accel_device_fault", {**labels, **dict(zip(FAULT_LABELS, values))}, 1


def _get_card_reading(card: Device, sample: Sample) -> dict[str, float]:
    backend = METRICS_BACKENDS.get(card.backend_name)
    return {**sample.readings.get(card.id, {}), **(backend.get_fault_metrics(card) if backend else {})}


def _build_reading_series(labels: Labels, reading: Mapping[str, float]) -> Iterator[Series]:
    if "FB_USED" in reading and "FB_FREE" in reading:
        reading = {**reading, "FB_TOTAL": sum(reading.get(name, 0) for name in MEMORY_METRICS)}
    for name, value in reading.items():
        series_labels = {**labels, "err_code": int(value)} if name == "XID_ERRORS" else labels
        yield DCGM + name, series_labels, value
        if name in RENAMED:
            new_name, factor = RENAMED[name]
            yield DCGM + new_name, series_labels, value * factor


def _assign_indexes(cards: list[Device]) -> dict[str, int]:
    """Number each vendor's `cards` in PCI order, as dcgm-exporter does."""
    counts, indexes = Counter[str](), {}
    for card in sorted(cards, key=lambda card: (card.pci or "", card.id)):
        indexes[card.id] = counts[card.backend_name]
        counts[card.backend_name] += 1
    return indexes


def _build_device_labels(device: Device, card: Device, indexes: Mapping[str, int]) -> dict[str, object]:
    return {
        "gpu": indexes.get(card.id),
        "UUID": device.parent or device.id,
        "pci_bus_id": device.pci and device.pci.upper().rjust(16, "0"),
        "device": os.path.basename(card.device_nodes[0]) if card.device_nodes else None,
        "model_name": card.model,
        "Hostname": socket.gethostname(),
        "hostname": socket.gethostname(),
        "vendor": device.backend_name,
        "slice": device.id if device.parent else None,
        "GPU_I_PROFILE": device.details.get("profile"),
        "GPU_I_ID": device.details.get("gpu_instance"),
    }


def _build_container_labels(pod: str, container: str) -> dict[str, object]:
    namespace, _slash, name = pod.rpartition("/")  # `pod` may be a uid
    return {"namespace": namespace, "pod": name, "container": container}
