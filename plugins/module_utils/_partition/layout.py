"""Plans and applies the partition layouts of a host, through each vendor's PartitionBackend."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from .._agent.files import TOOL_CACHE, UNIT_FILE, UNIT_NAME, read_running_status
from .._backend.partition import LayoutEntry, PartitionPlan, PartitionRequest
from .._errors import AccelError
from .._host import Host
from .._model import selection
from .._model.settings import ScanSettings
from .._registry.partition import PARTITION_BACKENDS
from .._scan.scan import scan_host
from .._system.systemd import Unit


@dataclass(frozen=True)
class LayoutRequest:
    layouts: Mapping[str, Sequence[LayoutEntry]]
    """By vendor name, for every vendor in PARTITION_BACKENDS."""
    settings: ScanSettings
    assume_idle: bool
    """Plan as if no device were in use. A real change checks the devices in any case."""


class LayoutResult(TypedDict, total=False):
    changed: bool
    changes: list[str]
    vendors: list[str]
    """The vendors whose devices `changes` names."""
    diff: list[dict[str, str]]
    reboot_reason: str
    warnings: list[str]
    to_select: dict[str, Any]
    """The only key, if the controller must evaluate the layouts' conditions first."""


def parse_layout_request(params: Mapping[str, Any]) -> LayoutRequest:
    """Parse the `params` of the module `_partition_layout`."""
    entries = {layout["variable"]: layout["entries"] for layout in params["layouts"]}
    variables = {vendor: backend.layout_variable for vendor, backend in PARTITION_BACKENDS.items()}
    if unknown := entries.keys() - variables.values():
        raise AccelError(f"{min(unknown)} is not a layout variable. Use one of {', '.join(variables.values())}.")
    layouts = {vendor: _parse_layout(variable, entries.get(variable, ())) for vendor, variable in variables.items()}
    settings = ScanSettings(
        vendors=tuple(PARTITION_BACKENDS),
        timeout=params["timeout"],
        mig_strategy=params["mig_strategy"],
        selected=params["selected"],
    )
    return LayoutRequest(layouts, settings, params["assume_idle"])


def _parse_layout(variable: str, entries: Iterable[Mapping[str, Any]]) -> list[LayoutEntry]:
    layout: list[LayoutEntry] = []
    for index, entry in enumerate(entries):
        select = (entry.get("select") or "").strip() or None
        if any(previous.select in (None, select) for previous in layout):
            raise AccelError(
                f"{variable}[{index}] is unreachable: an earlier entry has the same select, or none. "
                "Put the entry without select last."
            )
        counts = {}
        for profile, count in entry["instances"].items():
            if not str(count).strip().isdecimal():
                raise AccelError(
                    f"{variable}[{index}]: the count of {profile} must be a non-negative integer, got {count!r}."
                )
            counts[str(profile).strip()] = int(count)
        layout.append(LayoutEntry(select, {profile: count for profile, count in counts.items() if count}))
    return layout


def ensure_layouts(host: Host, request: LayoutRequest, *, check_mode: bool) -> LayoutResult:
    """Give the devices of `host` the layouts of `request`. No device changes unless all layouts are possible."""
    # With the default settings, the scan lists each physical device once, whether it is partitioned or not.
    scan_result = scan_host(host, ScanSettings(vendors=request.settings.vendors, timeout=request.settings.timeout))
    entries = [entry for layout in request.layouts.values() for entry in layout]
    if entries and not scan_result.is_complete:
        cause = next(problem for problem in scan_result.problems if problem.problem_type.makes_scan_incomplete)
        raise AccelError(f"The partition layout cannot be applied, because the device scan is incomplete: {cause}")
    candidates = [device for device in scan_result.devices if PARTITION_BACKENDS[device.vendor].is_candidate(device)]
    if (conditions := [entry.select for entry in entries if entry.select]) and request.settings.selected is None:
        return {"to_select": selection.build_request(conditions, candidates)["to_select"]}
    plans = {
        vendor: backend.plan_layout(
            host,
            [device for device in candidates if device.vendor == vendor],
            PartitionRequest(request.layouts[vendor], request.settings),
        )
        for vendor, backend in PARTITION_BACKENDS.items()
    }
    required_plans = [plan for plan in plans.values() if plan.is_change_required]
    result: LayoutResult = {
        "changed": bool(required_plans),
        "changes": [change for plan in plans.values() for change in plan.changes],
        "vendors": [vendor for vendor, plan in plans.items() if plan.changes],
        "diff": [diff for plan in plans.values() for diff in plan.diff],
        "reboot_reason": "",
        "warnings": [warning for plan in plans.values() for warning in plan.warnings],
    }
    if result["changes"] and not request.assume_idle:
        _require_idle_devices(required_plans)
        _reject_agent_pod(host)
    if not check_mode:
        with _pause_agent(host) if result["changes"] else contextlib.nullcontext():
            _require_idle_devices(required_plans)  # a pod may have started before the agent stopped
            result["reboot_reason"] = "; ".join(reason for plan in required_plans for reason in plan.apply_changes())
    return result


def _require_idle_devices(plans: Iterable[PartitionPlan]) -> None:
    for plan in plans:
        plan.require_idle_devices()


def _reject_agent_pod(host: Host) -> None:
    if read_running_status(host) and not host.exists(UNIT_FILE):
        raise AccelError(
            "accel-agent runs in a pod on this node, and would advertise the devices while they change. "
            "No device was repartitioned. Run upgrade.yml, which pauses that pod."
        )


@contextlib.contextmanager
def _pause_agent(host: Host) -> Iterator[None]:
    """Stop the agent: it would advertise partitions that are being destroyed, and its queries block a mode change."""
    unit, is_running = Unit(host, UNIT_NAME), host.is_live and bool(read_running_status(host))
    if is_running:
        unit.run_action("stop")
    try:
        yield
    finally:
        host.path(TOOL_CACHE.path).unlink(missing_ok=True)
        if is_running:
            unit.run_action("restart")
