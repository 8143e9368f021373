"""Withdraws a device as soon as the kernel logs its fault, without waiting for a scan or a vendor's tool."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..plugins.module_utils._model.device import Device
from ..plugins.module_utils._model.kernel_event import KernelEvent
from ..plugins.module_utils._problems.problem import Problem
from ..plugins.module_utils._scan.faults import parse_events
from .publisher import Publisher
from .snapshot import DeviceSnapshot

SCAN_DELAY = 0.03
"""Seconds from a withdrawal to the scan that confirms it, whose threads would delay the response to the kubelet."""


class FastPathPublisher(Publisher):
    """Passes each snapshot to `publisher`, with the faults added that the kernel has logged since its scan began."""

    def __init__(self, publisher: Publisher, request_scan: Callable[[], None]) -> None:
        self._publisher, self._request_scan = publisher, request_scan
        self._snapshot: DeviceSnapshot | None = None
        self._events: dict[str, tuple[int, KernelEvent]] = {}
        """By PCI address, the latest fault and its sequence number."""
        self._lock, self._has_new_events = asyncio.Lock(), asyncio.Event()

    def add_records(self, records: Iterable[tuple[int, str]]) -> None:
        if not self._snapshot:  # nothing is advertised yet, and the first poll reads these records
            return
        for sequence_number, text in records:
            for event in parse_events(text, self._snapshot.config.settings):
                if event.action not in ("none", "recovered", "reloaded"):
                    self._events[event.address] = sequence_number, event
                    self._has_new_events.set()

    async def run(self) -> None:
        while True:
            await self._has_new_events.wait()
            self._has_new_events.clear()
            async with self._lock:
                if self._snapshot and (snapshot := self._apply_events(self._snapshot)):
                    await self._publisher.publish_snapshot(snapshot)

    async def publish_snapshot(self, snapshot: DeviceSnapshot) -> list[Problem]:
        async with self._lock:
            self._snapshot = snapshot
            return await self._publisher.publish_snapshot(self._apply_events(snapshot) or snapshot)

    def poll(self) -> None:
        self._publisher.poll()

    async def close(self) -> None:
        await self._publisher.close()

    def _apply_events(self, snapshot: DeviceSnapshot) -> DeviceSnapshot | None:
        """Return `snapshot` with the newer faults, and request a scan. Return None if they withdraw no device."""
        self._events = {address: entry for address, entry in self._events.items() if entry[0] > snapshot.log_position}
        devices = list(map(self._mark_device, snapshot.devices))
        if all(new is old for new, old in zip(devices, snapshot.devices)):
            return None
        asyncio.get_running_loop().call_later(SCAN_DELAY, self._request_scan)
        return replace(snapshot, devices=devices)

    def _mark_device(self, device: Device) -> Device:
        for _sequence_number, event in self._events.values() if device.healthy else ():
            if event.vendor == device.backend_name if event.affects_all_cards else event.address == device.pci:
                return device.with_fault(event.description, "kernel-fault")
        return device
