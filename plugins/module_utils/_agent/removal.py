"""Removes the agent from a node, with everything that it has created there."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TypedDict

from .._allocation import cdi, staging
from .._errors import AccelError
from .._files import FileChange, plan_file_changes, remove_if_empty, remove_path
from .._host import Host
from .._kubelet.kubelet import PLUGIN_DIRECTORY, Kubelet
from .._model.scan_result import ScanResult
from .._node_metadata.health_report import CONDITION_TYPE
from .._registry.sharing import SHARING_BACKENDS
from .._scan.counts import CARD_COUNT_RECORD
from .._scan.device_record import DEVICE_RECORD
from .._scan.faults import FAULT_RECORD, FaultState
from .._scan.overrides import OVERRIDE_RECORD
from .._system.systemd import Unit
from .._zip_imports import BYTECODE_DIRECTORY
from .files import (
    CONFIG,
    FEATURE_FILE,
    LAUNCHER,
    LEGACY_RUN_MARKER,
    NODE_RECORD,
    PROGRAM,
    SOCKET_PREFIX,
    STATUS,
    TOOL_CACHE,
    UNIT_FILE,
    UNIT_NAME,
)
from .guards import plan_sharing_daemons
from .stop_report import STOP_REPORT_PREFIX

DIRECTORIES = (
    *(path for backend in SHARING_BACKENDS.values() for path in backend.directories),
    *("/usr/local/lib/accel", "/etc/accel", "/run/accel", "/var/lib/accel"),
)
"""Removed only if empty, since other roles keep files there too."""
UNPUBLISH_TIMEOUT = 60


class RemovalResult(TypedDict):
    changed: bool
    actions: list[str]
    removed: list[str]
    diff: list[dict[str, str]]
    warnings: list[str]


def remove_agent(host: Host, *, provider_changed: bool, check_mode: bool) -> RemovalResult:
    """Remove the agent. If `provider_changed`, keep the files that the next device plugin needs."""
    unit = Unit(host, UNIT_NAME)
    unit_actions = ["stop", "disable"] if host.exists(UNIT_FILE) else []
    allocations = Kubelet(host).list_allocations()
    pods = sorted({allocation.pod for allocation in allocations if staging.is_staged(allocation.device_id)})
    sharing_plans = plan_sharing_daemons(host, ()).values()
    warnings = []
    if not check_mode:  # The files are listed afterwards, since a running agent would write them again.
        for plan in sharing_plans:
            plan.require_idle_devices()
        for action in unit_actions:
            unit.run_action(action)
        if host.is_live and host.exists(PROGRAM):
            warnings += _remove_node_report(host)
        for plan in sharing_plans:
            plan.apply_changes()
    files, paths = _list_residual_files(host, is_in_use=bool(pods), provider_changed=provider_changed)
    if not check_mode:
        for file in files:
            file.apply(host)
        if unit_actions:
            unit.run_action("daemon-reload")
        for path in paths:
            remove_path(path)
        remove_if_empty(host, *DIRECTORIES)
    sharing_actions = [action for plan in sharing_plans for action in plan.actions]
    warning = (
        f"{staging.STAGE_DIRECTORY} and the /dev/char links stay for pods {', '.join(pods)}. "
        "A reboot or a later run removes them."
    )
    return {
        "changed": bool(files or paths or sharing_actions),
        "actions": [*unit_actions, *sharing_actions],
        "removed": [*(file.path for file in files), *map(str, paths)],
        "diff": [file.diff for file in (*files, *(file for plan in sharing_plans for file in plan.files))],
        "warnings": [*warnings, warning] if pods else warnings,
    }


def _remove_node_report(host: Host) -> list[str]:
    """Have the stopped agent remove its condition and annotation with its own credential. Return any warning."""
    with contextlib.suppress(AccelError):  # a node that runs the agent in a pod may have no systemd
        Unit(host, f"{STOP_REPORT_PREFIX}*").run_action("stop")
    try:
        if host.exists(NODE_RECORD.path) and (output := host.run([LAUNCHER, "unpublish"], UNPUBLISH_TIMEOUT)).status:
            raise AccelError(output.summary)
    except AccelError as error:
        return [f"the agent could not remove the condition {CONDITION_TYPE} ({error}). uninstall.yml removes it."]
    return []


def _list_residual_files(host: Host, *, is_in_use: bool, provider_changed: bool) -> tuple[list[FileChange], list[Path]]:
    """Return the text files, which have a diff, and all other paths."""
    files = plan_file_changes(host, dict.fromkeys((UNIT_FILE, LAUNCHER, CONFIG.path, FEATURE_FILE)))
    names = [PROGRAM, STATUS.path, TOOL_CACHE.path, NODE_RECORD.path, LEGACY_RUN_MARKER]
    names += [DEVICE_RECORD.path, OVERRIDE_RECORD.path, BYTECODE_DIRECTORY]
    names += [path for backend in SHARING_BACKENDS.values() for path in backend.state_paths]
    sockets = (name for name in host.list_directory(PLUGIN_DIRECTORY) if name.startswith(SOCKET_PREFIX))
    names += [f"{PLUGIN_DIRECTORY}/{name}" for name in sockets]
    # A later installation in this boot must know which faults remain, and which were cleared.
    if provider_changed or not FaultState(host).had_faults:
        names.append(FAULT_RECORD.path)
    if not provider_changed:
        files += cdi.plan_spec_changes(host, ScanResult())
        names.append(CARD_COUNT_RECORD.path)
    # Running pods could not restart without the staged files, and would lose their devices without the links.
    if not is_in_use:
        names.append(str(staging.STAGE_DIRECTORY))
    if not is_in_use and not provider_changed:
        names += [*staging.list_managed_dev_char_links(), str(staging.LINK_RECORDS)]
    return files, [path for path in map(host.path, names) if path.is_symlink() or path.exists()]
