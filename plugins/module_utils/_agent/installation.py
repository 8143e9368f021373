"""Installs the agent, and makes the running process use the installed program and config."""

from __future__ import annotations

import contextlib
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

from .._allocation import cdi, staging
from .._backend.sharing import SharingPlan
from .._errors import AccelError
from .._files import FileChange, replace_file
from .._host import Host
from .._kubelet.kubelet import SOCKET
from .._kubelet.socket_check import check_kubelet
from .._model.facts import AgentFacts
from .._model.scan_result import ScanResult
from .._paths import DAEMONSET_RECORD
from .._problems.problem import Problem
from .._registry.sharing import SHARING_BACKENDS
from .._scan import counts
from .._scan.faults import read_faults
from .._scan.options import parse_scan_settings
from .._scan.scan import scan_host
from .._system.systemd import Unit
from .._wait import poll_while
from .files import (
    CONFIG,
    FEATURE_FILE,
    KUBELET_KUBECONFIG,
    LAUNCHER,
    PROGRAM,
    UNIT_FILE,
    UNIT_NAME,
    AgentStatus,
    StoredConfig,
    compute_config_digest,
    compute_digest,
    compute_pod_revision,
    compute_revision,
    is_status_stale,
    read_running_status,
    serialize_config,
)
from .guards import has_same_names, plan_sharing_daemons, reject_allocated_devices
from .unit import LAUNCHER_TEXT, UNIT_TEXT

START_TIMEOUT = 90


@dataclass(frozen=True)
class InstallRequest:
    config: StoredConfig
    program_digest: str
    as_service: bool
    """If false, only the files are installed, for a pod to run."""


class InstallResult(TypedDict):
    changed: bool
    actions: list[str]
    diff: list[dict[str, str]]
    resources: dict[str, int]
    revision: str


@dataclass(frozen=True)
class InstallPlan:
    request: InstallRequest
    replaces_program: bool
    replaces_config: bool
    files: list[FileChange]
    dev_char_links: dict[Path, str]
    sharing_plans: list[SharingPlan]
    unit_actions_before: list[str]
    """The systemctl commands to run before `files` are written."""
    unit_actions_after: list[str]
    resources: dict[str, int]

    def to_result(self) -> InstallResult:
        files = [*self.files, *(file for plan in self.sharing_plans for file in plan.files)]
        actions = [action for plan in self.sharing_plans for action in plan.actions]
        actions += self.unit_actions_before + self.unit_actions_after
        return {
            "changed": bool(self.replaces_program or files or self.dev_char_links or actions),
            "actions": actions,
            "diff": [file.diff for file in files],
            "resources": self.resources,
            "revision": compute_pod_revision(self.request.program_digest, self.request.config),
        }


def get_agent_facts(host: Host, scan_result: ScanResult, settings: dict[str, Any]) -> AgentFacts:
    """`settings` has the scan options from which `scan_result` was made."""
    program_digest = read_program_digest(host)
    is_stale = is_status_stale(read_running_status(host))
    revision = None
    is_service = host.is_live and not host.exists(DAEMONSET_RECORD.path)
    if program_digest and is_service and not is_stale and has_same_names(host, settings):
        revision = _find_current_revision(host, program_digest, scan_result)
    return {
        "program": program_digest,
        "settled": revision,
        "stale": is_stale,
        "feature_file": host.exists(FEATURE_FILE),
    }


def read_program_digest(host: Host) -> str | None:
    try:
        return compute_digest(host.path(PROGRAM).read_bytes())
    except OSError:
        return None


def plan_install(
    host: Host, request: InstallRequest, installed_digest: str | None, scan_result: ScanResult | None = None
) -> InstallPlan:
    """Compare the node, whose program has `installed_digest`, with `request`. Scan unless `scan_result` is given.

    Changes nothing. Raises AccelError if the change is not possible now.
    """
    _validate_kubeconfig_setting(request.config)
    settings = parse_scan_settings(request.config.settings)
    scan_result = scan_result or scan_host(host, settings, faults=read_faults(host, settings))
    config_file = replace(CONFIG.plan_change(host, {}, 0o600), after=serialize_config(request.config))
    if config_file.is_required:
        _reject_invalid_sharing(scan_result)
    reject_allocated_devices(host, request.config.settings, scan_result)
    sharing_plans = list(plan_sharing_daemons(host, scan_result.devices).values())
    for sharing_plan in sharing_plans:
        sharing_plan.require_idle_devices()
    unit_file = FileChange.from_content(host, UNIT_FILE, UNIT_TEXT if request.as_service else None)
    launcher = FileChange.from_content(host, LAUNCHER, LAUNCHER_TEXT, 0o755)
    count_record = counts.plan_record_update(host, settings, scan_result)
    files = [file for file in (config_file, launcher, unit_file, count_record) if file.is_required]
    files += cdi.plan_spec_changes(host, scan_result) if scan_result.is_complete else []
    actions_before: list[str] = []
    actions_after: list[str] = []
    if request.as_service:
        status = read_running_status(host)
        restart = status.get("program") != request.program_digest or launcher.is_required or is_status_stale(status)
        reload = not restart and _needs_reload(status, request.config, scan_result)
        actions_after = _plan_unit_actions(host, unit_changed=unit_file.is_required, restart=restart, reload=reload)
    elif unit_file.is_required:
        actions_before, actions_after = ["stop", "disable"], ["daemon-reload"]
    return InstallPlan(
        request,
        replaces_program=installed_digest != request.program_digest,
        replaces_config=config_file.is_required,
        files=files,
        dev_char_links=staging.find_missing_dev_char_links(scan_result),
        sharing_plans=sharing_plans,
        unit_actions_before=actions_before,
        unit_actions_after=actions_after,
        resources=scan_result.resources,
    )


def apply_install(host: Host, plan: InstallPlan, program: bytes | None) -> None:
    """Apply `plan`. `program` is the zipapp, which is required only if the plan replaces the installed one."""
    unit = Unit(host, UNIT_NAME)
    if plan.replaces_program or plan.replaces_config:
        _validate_config(host, program or host.path(PROGRAM).read_bytes(), plan.request.config)
    staging.create_dev_char_links(plan.dev_char_links)
    for sharing_plan in plan.sharing_plans:
        sharing_plan.apply_changes()
    for action in plan.unit_actions_before:
        unit.run_action(action)
    if program and plan.replaces_program:
        replace_file(host.path(PROGRAM), program)
    for file in plan.files:
        file.apply(host)
    for action in plan.unit_actions_after:
        unit.run_action(action)
    if plan.request.as_service:
        _wait_until_running(host, plan.request)


def reject_daemonset_node(host: Host) -> None:
    if host.exists(DAEMONSET_RECORD.path):
        raise AccelError(
            "DaemonSets of accel.k8s still serve this node. Run the vendor_stack role first, as site.yml does."
        )


def _find_current_revision(host: Host, program_digest: str, scan_result: ScanResult) -> str | None:
    """Return the installed revision if installing it again would change nothing, and the kubelet has the devices."""
    try:
        config = StoredConfig.from_dict(CONFIG.read(host))
        parse_scan_settings(config.settings)
    except (AccelError, OSError, ValueError, TypeError, LookupError, AttributeError):
        return None  # The config is missing or damaged, and the installation replaces it.
    with contextlib.suppress(AccelError, OSError):  # the installation reports these
        request = InstallRequest(config, program_digest, as_service=True)
        if not plan_install(host, request, program_digest, scan_result).to_result()["changed"]:
            _require_metrics(read_running_status(host))
            check_kubelet(host, SOCKET, scan_result.resources, 0)
            return compute_revision(program_digest, config)
    return None


def _plan_unit_actions(host: Host, *, unit_changed: bool, restart: bool, reload: bool) -> list[str]:
    properties = Unit(host, UNIT_NAME).get_properties("UnitFileState", "NeedDaemonReload")
    reload_systemd = unit_changed or properties.get("NeedDaemonReload") == "yes"
    # Enabling reloads systemd too.
    actions = ["enable"] if properties.get("UnitFileState") != "enabled" else ["daemon-reload"] * reload_systemd
    return actions + (["restart"] if restart or reload_systemd else ["reload"] * reload)


def _validate_kubeconfig_setting(config: StoredConfig) -> None:
    if config.node and config.node.kubeconfig != KUBELET_KUBECONFIG and not config.node.kubeconfig.startswith("/"):
        # The value is not quoted, because it may be a kubeconfig's content.
        raise AccelError("accel_agent_kubeconfig must be kubelet, none, or the absolute path of a file on the node.")


def _reject_invalid_sharing(scan_result: ScanResult) -> None:
    codes = {code for backend in SHARING_BACKENDS.values() for code in backend.invalid_config_codes}
    if problem := next((problem for problem in scan_result.problems if problem.code in codes), None):
        raise AccelError(str(problem))


def _needs_reload(status: AgentStatus, config: StoredConfig, scan_result: ScanResult) -> bool:
    if status["config"] != compute_config_digest(config):
        return True
    if any(problem["code"] == "state-damaged" for problem in status["problems"]):
        return True  # the agent reports a file that it has rebuilt until the next reload
    # The agent queries the vendor's tool only periodically, and at once after a reload.
    advertised_ids = {device["id"] for device in status["devices"] if device["health"] == "healthy"}
    return scan_result.is_complete and advertised_ids != {device.id for device in scan_result.devices if device.healthy}


def _validate_config(host: Host, program: bytes, config: StoredConfig) -> None:
    """Have `program` check `config`, before either of them replaces a working one."""
    flags = ["--libraries"] * host.exists(PROGRAM)  # slow, and needed only to protect an installed program
    with tempfile.TemporaryDirectory() as directory:
        program_path, config_path = Path(directory, "agent.pyz"), Path(directory, "agent.json")
        program_path.write_bytes(program)
        config_path.write_text(serialize_config(config))
        command = [sys.executable, "-I", "-S", str(program_path), "check", str(config_path), *flags]
        output = host.run(command, timeout=config.settings["timeout"] + 60)
    if output.status:
        raise AccelError(f"the agent rejected its new config, so nothing was replaced: {output.summary}")


def _wait_until_running(host: Host, request: InstallRequest) -> None:
    expected_digests = request.program_digest, compute_config_digest(request.config)

    def is_outdated(status: AgentStatus) -> bool:
        return (status.get("program"), status.get("config")) != expected_digests

    status = poll_while(lambda: read_running_status(host), START_TIMEOUT, 0.05, condition=is_outdated)
    if is_outdated(status):
        journal = Unit(host, UNIT_NAME).read_journal()
        raise AccelError(f"accel-agent did not load {CONFIG.path} within {START_TIMEOUT} s. Its log ends:\n{journal}")
    _require_metrics(status)


def _require_metrics(status: AgentStatus) -> None:
    for problem in status["problems"]:
        if problem["code"] == "metrics-unavailable":
            raise AccelError(str(Problem(problem["code"], problem["message"])))
