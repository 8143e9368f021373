"""The scan options, which the modules and the agent's config share, and their validation."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from .._errors import AccelError
from .._labels import validate_resource_name
from .._model.device import CUSTOM_VENDOR
from .._model.settings import CustomDefinition, ScanSettings, parse_resource_counts
from .._name_list import split_names
from .._registry.spec import VENDOR_SPECS
from .._system.pci import normalize_address
from .sharing import SHARING_OPTIONS, parse_sharing_rules

VENDOR_CHOICES = (*VENDOR_SPECS, CUSTOM_VENDOR)
SCAN_OPTIONS: dict[str, Any] = {
    "vendors": {"type": "list", "elements": "str"},
    "custom": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "resource": {"type": "str", "required": True},
            "match": {"type": "str", "required": True},
            "shared": {"type": "list", "elements": "str", "default": []},
            "mounts": {"type": "list", "elements": "str", "default": []},
            "env": {"type": "dict", "default": {}},
        },
    },
    "expect": {"type": "dict", "default": {}},
    "timeout": {"type": "float", "default": 30},
    "mig_strategy": {"type": "str", "choices": ["none", "single", "mixed"], "default": "none"},
    "mixed_insertion": {"type": "bool", "default": False},
    "resource_names": {"type": "dict", "default": {}},
    "sharing": {"type": "list", "elements": "dict", "default": [], "options": SHARING_OPTIONS},
    "pci_labels": {"type": "bool", "default": False},
    "xid_ignore": {"type": "list", "elements": "str", "default": []},
    "xid_fatal": {"type": "list", "elements": "str", "default": []},
    "disabled_devices": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {"device": {"type": "raw", "required": True}, "reason": {"type": "str", "required": True}},
    },
}
MAX_REASON_LENGTH = 200


def parse_scan_settings(params: Mapping[str, Any]) -> ScanSettings:
    """Validate the SCAN_OPTIONS in `params`. An option that is absent, None or an empty list gets its default."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "vendors": _parse_vendors,
        "custom": lambda entries: tuple(map(_parse_custom_definition, entries)),
        "expect": parse_resource_counts,
        "timeout": _validate_timeout,
        "resource_names": _parse_resource_names,
        "sharing": parse_sharing_rules,
        "xid_ignore": lambda entries: _parse_xids("xid_ignore", entries),
        "xid_fatal": lambda entries: _parse_xids("xid_fatal", entries),
        "disabled_devices": lambda entries: dict(map(_parse_disabled_device, entries)),
    }
    options = {name: params[name] for name in SCAN_OPTIONS if params.get(name) not in (None, [])}
    values = {name: parsers[name](value) if name in parsers else value for name, value in options.items()}
    values.setdefault("vendors", VENDOR_CHOICES)
    settings = ScanSettings(**values, selected=params.get("selected"))
    _reject_renamed_resources(settings)
    if overlap := settings.xid_ignore & settings.xid_fatal:
        raise AccelError(f"Xid {min(overlap)} is in both xid_ignore and xid_fatal. Remove it from one of them.")
    return settings


def normalize_device_name(name: str) -> str:
    """Return `name`, a device id or a PCI address with or without its domain, in the form that is compared."""
    name = name.strip()
    return normalize_address(name) or normalize_address(f"0000:{name}") or name.lower()


def validate_reason(subject: str, reason: str) -> str:
    """Return `reason` on one line. `subject` names its source in the error message."""
    text = " ".join(reason.split())
    if not 0 < len(text) <= MAX_REASON_LENGTH or not text.isprintable():
        raise AccelError(f"{subject} must have 1 to {MAX_REASON_LENGTH} printable characters, got {reason[:40]!r}.")
    return text


def _parse_disabled_device(entry: Mapping[str, Any]) -> tuple[str, str]:
    name = entry["device"]
    if not isinstance(name, str) or not name.strip():  # YAML reads 0000:41:00.0 as a number in base 60
        raise AccelError(f"disabled_devices has the device {name!r}. Give an id or a PCI address, in quotes.")
    return normalize_device_name(name), validate_reason(
        f"the reason of {name} in disabled_devices", entry["reason"] or ""
    )


def _reject_renamed_resources(settings: ScanSettings) -> None:
    names = settings.resource_names
    for resource in (rule.resource for rule in settings.sharing):
        if resource in names and resource not in names.values():
            raise AccelError(f"sharing lists {resource}, which resource_names renames. List it as {names[resource]}.")


def _parse_vendors(names: list[str]) -> tuple[str, ...]:
    vendors = tuple(name.lower() for name in split_names(names))
    if unknown := set(vendors) - set(VENDOR_CHOICES):
        raise AccelError(f"unknown vendor {', '.join(sorted(unknown))}. Choose from {', '.join(VENDOR_CHOICES)}.")
    return vendors or VENDOR_CHOICES


def _parse_resource_names(names: Mapping[str, str]) -> dict[str, str]:
    return {validate_resource_name(old): validate_resource_name(new) for old, new in names.items()}


def _parse_xids(option: str, entries: list[object]) -> frozenset[int]:
    numbers = split_names(entries)
    for number in numbers:
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", number):
            raise AccelError(f"{option} has {number!r}. Give a list of Xid or SXid numbers, such as [13, 31].")
    return frozenset(map(int, numbers))


def _validate_timeout(timeout: float) -> float:
    if not timeout > 0:
        raise AccelError(f"timeout is {timeout}. Give a number of seconds above 0.")
    return timeout


def _parse_custom_definition(entry: Mapping[str, Any]) -> CustomDefinition:
    resource = validate_resource_name(entry["resource"])
    try:
        pattern = re.compile(entry["match"].strip())
    except re.error as error:
        raise AccelError(
            f"custom {resource}: match {entry['match']!r} is not a regular expression ({error})."
        ) from error
    shared = [path if path.startswith("/") else f"/dev/{path}" for path in _strip_paths(entry.get("shared"))]
    mounts = _strip_paths(entry.get("mounts"))
    for mount in mounts:
        if not re.fullmatch(r"/[^:]+(:/[^:]+)?", mount):
            raise AccelError(f"custom {resource}: write mount {mount!r} as /path or /host/path:/container/path.")
    env = {name: _format_env_value(resource, name, value) for name, value in (entry.get("env") or {}).items()}
    if search_paths := {"PATH", "LD_LIBRARY_PATH"} & env.keys():
        raise AccelError(
            f"custom {resource}: env would replace the image's own {min(search_paths)}. Mount into /usr instead."
        )
    return CustomDefinition(resource, pattern, shared, mounts, env)


def _strip_paths(paths: list[str] | None) -> list[str]:
    return [path.strip() for path in paths or [] if path.strip()]


def _format_env_value(resource: str, name: str, value: object) -> str:
    if isinstance(value, (float, list, dict)):
        raise AccelError(
            f"custom {resource}: YAML has read env {name} as {value!r}, not as a string. Put it in quotes."
        )
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
