"""The options of a burn-in, and their validation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._backend.burn_in import Level
from .._errors import AccelError
from .._model.settings import ScanSettings
from .._name_list import split_names
from .._scan.options import VENDOR_CHOICES, parse_scan_settings

DEFAULT_SECONDS = {"short": 10, "long": 600}
REQUEST_OPTIONS: dict[str, Any] = {
    "level": {"type": "str", "choices": list(DEFAULT_SECONDS), "default": "short"},
    "seconds": {"type": "float", "default": 0},
    "devices": {"type": "list", "elements": "raw", "default": []},
    "tolerance_percent": {"type": "int", "default": 20},
    "vendor_tools": {"type": "bool", "default": True},
    "commands": {"type": "dict", "default": {}},
    "tool_timeout": {"type": "float", "default": 3600},
}


@dataclass(frozen=True)
class BurnInRequest:
    scan_settings: ScanSettings
    level: Level
    seconds: float
    device_names: list[str]
    """Ids or PCI addresses. Empty selects all devices."""
    tolerance_percent: int
    uses_vendor_tools: bool
    commands: dict[str, str]
    """The site's shell command for each vendor."""
    tool_timeout: float

    @classmethod
    def from_dict(cls, params: Mapping[str, Any]) -> BurnInRequest:
        """Validate the REQUEST_OPTIONS and the scan's options in `params`."""
        options = {name: params.get(name, option["default"]) for name, option in REQUEST_OPTIONS.items()}
        if not 0 < options["tolerance_percent"] <= 100:
            raise AccelError(f"accel_burn_in_tolerance_percent is {options['tolerance_percent']}. Give 1 to 100.")
        if options["tool_timeout"] <= 0:
            raise AccelError(f"accel_burn_in_timeout is {options['tool_timeout']:g}. Give a number of seconds above 0.")
        for name in options["devices"]:
            if not isinstance(name, str):  # YAML reads 0000:41:00.0 as a number in base 60
                raise AccelError(f"accel_burn_in_devices has {name!r}. Give an id or a PCI address, in quotes.")
        return cls(
            # A card is tested through its partitions, however they are advertised.
            scan_settings=replace(parse_scan_settings(params), sharing=(), expect={}, mig_strategy="mixed"),
            level=options["level"],
            seconds=options["seconds"] or DEFAULT_SECONDS[options["level"]],
            device_names=list(split_names(options["devices"])),
            tolerance_percent=options["tolerance_percent"],
            uses_vendor_tools=options["vendor_tools"],
            commands=dict(_parse_command(*entry) for entry in options["commands"].items()),
            tool_timeout=options["tool_timeout"],
        )


def _parse_command(key: object, command: object) -> tuple[str, str]:
    if (vendor := str(key).strip().lower()) not in VENDOR_CHOICES:
        raise AccelError(f"accel_burn_in_commands has the key {key!r}. Choose from {', '.join(VENDOR_CHOICES)}.")
    if not isinstance(command, str) or not command.strip():
        raise AccelError(f"accel_burn_in_commands.{vendor} is not a shell command. Give one string, in quotes.")
    return vendor, command
