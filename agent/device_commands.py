"""The commands `disable`, `enable` and `history`. They run no vendor tool, and work while the agent is stopped."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator

from ..plugins.module_utils._agent.files import read_status
from ..plugins.module_utils._errors import AccelError
from ..plugins.module_utils._host import Host
from ..plugins.module_utils._model.settings import ScanSettings
from ..plugins.module_utils._scan.device_record import DeviceRecord
from ..plugins.module_utils._scan.identity import Identity, match_identities
from ..plugins.module_utils._scan.options import normalize_device_name, validate_reason
from ..plugins.module_utils._scan.overrides import OVERRIDE_RECORD, Override, serialize_overrides

HISTORY_COLUMNS = ("start", "end", "id", "pci", "serial", "hardware", "recovery", "fault")


def disable_device(host: Host, name: str, reason: str) -> list[Identity]:
    """Disable the devices with the id or PCI address `name`, and return them."""
    identities = _find_devices(host, name)
    _store_overrides(host, identities, validate_reason("--reason", reason))
    return identities


def enable_device(host: Host, name: str, settings: ScanSettings) -> list[Identity]:
    """Undo `disable_device` and any lockout, reset the count of failures, and return the devices."""
    identities = _find_devices(host, name)
    for identity in identities:
        if listed := settings.disabled_devices.keys() & {identity.id.lower(), identity.pci}:
            raise AccelError(
                f"accel_disabled_devices lists {listed.pop()}. Remove that entry from the inventory, and run site.yml."
            )
    _store_overrides(host, identities, None)
    return identities


def list_history_rows(record: DeviceRecord) -> list[list[str]]:
    """Return the HISTORY_COLUMNS of every recorded fault, oldest first."""
    return sorted(
        [
            _format_time(entry.start_time),
            "-" if entry.end_time is None else _format_time(entry.end_time),
            *(value or "-" for value in card.identity),
            "yes" if entry.is_hardware_failure else "no",
            entry.fault.recovery_action,
            entry.fault.message,
        ]
        for card in record.cards
        for entry in card.history.entries
    )


def _find_devices(host: Host, name: str) -> list[Identity]:
    normalized = normalize_device_name(name)
    for identities in _list_candidates(host):
        if matches := [identity for identity in identities if normalized in (identity.id.lower(), identity.pci)]:
            return matches
    raise AccelError(f"this node has no device {name!r}. Take its id or PCI address from: accel-agent status")


def _list_candidates(host: Host) -> Iterator[list[Identity]]:
    """Yield lists of the devices that a command can name, in order of precedence."""
    record = DeviceRecord(host)
    yield [card.identity for card in record.cards if card.state == "present"]
    yield [card.identity for card in record.cards if card.state == "lost"]
    # Partitions and custom devices are not recorded, and neither is any card while the disk is full.
    devices = read_status(host).get("devices", [])
    yield list(
        dict.fromkeys(Identity(entry["parent"] or entry["id"], entry["pci"], entry.get("serial")) for entry in devices)
    )
    yield [Identity(entry["id"]) for entry in devices]
    yield [override.identity for override in record.overrides]
    yield [card.identity for card in record.cards]


def _store_overrides(host: Host, identities: list[Identity], reason: str | None) -> None:
    directory = host.path(OVERRIDE_RECORD.path).parent
    directory.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)  # against a concurrent command
        record = DeviceRecord(host)
        replaced = match_identities([override.identity for override in record.overrides], identities)
        overrides = [override for index, override in enumerate(record.overrides) if index not in replaced]
        for identity in identities:
            cards = (card for card in record.cards if card.identity == identity and reason is None)
            # Enabling must also discard the failures from before the clock was set back.
            override_time = max([time.time(), *(value for card in cards for value in card.history.failure_times)])
            overrides.append(Override(identity, reason, override_time))
        OVERRIDE_RECORD.plan_change(host, serialize_overrides(overrides)).apply(host)
    finally:
        os.close(descriptor)


def _format_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
