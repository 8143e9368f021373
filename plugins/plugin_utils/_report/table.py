"""The report for a terminal. It stays short for any number of hosts, because hosts with equal results share a row."""

from collections import Counter
from collections.abc import Sequence

from .host_report import HostReport, group_by_cause, sanitize_text

HEADINGS = ("HOST", "STATE", "DEVICES", "ALLOCATABLE", "DRIVER", "FIRST BROKEN LINK")
PLAN_HEADINGS = ("HOST", "ROLE", "WOULD CHANGE")
MAX_UNGROUPED_HOSTS = 20
MAX_ROWS = 40
MAX_HOSTS_PER_CAUSE = 3
MAX_MESSAGE_LENGTH = 300


def render_table(reports: list[HostReport], *, is_plan: bool = False) -> str:
    """Render `reports`, which are sorted by severity. `is_plan` adds the changes that check mode found."""
    hosts_by_row: dict[tuple[object, ...], list[str]] = {}
    for report in reports:
        key = (
            report.host if len(reports) <= MAX_UNGROUPED_HOSTS else None,
            _get_state(report, is_plan=is_plan),
            *_build_cells(report),
        )
        hosts_by_row.setdefault(key, []).append(report.host)
    groups = list(hosts_by_row.items())
    rows = [[sanitize_text(cell) for cell in (_summarize_hosts(hosts), *key[1:])] for key, hosts in groups[:MAX_ROWS]]
    lines = _align_columns([HEADINGS, *rows])
    if omitted_count := sum(len(hosts) for _key, hosts in groups[MAX_ROWS:]):
        lines.append(f"and {omitted_count} more hosts, which accel_result lists")
    for group in group_by_cause(reports):
        _first_report, first_cause = group[0]
        lines += ["", first_cause["code"]]
        for report, cause in group[:MAX_HOSTS_PER_CAUSE]:
            lines.append(f"  {sanitize_text(report.host)}: {_truncate_message(cause['message'])}")
        if len(group) > MAX_HOSTS_PER_CAUSE:
            lines.append(f"  and {len(group) - MAX_HOSTS_PER_CAUSE} more")
        lines.append(f"  Fix: {first_cause['fix']}")
    if is_plan and (plan_rows := _build_plan_rows(reports)):
        lines += ["", *_align_columns([PLAN_HEADINGS, *plan_rows])]
    state_counts = Counter(_get_state(report, is_plan=is_plan) for report in reports)
    summary = ", ".join(f"{count} {state}" for state, count in state_counts.items())
    return "\n".join([*lines, "", f"Hosts: {summary}"])


def _get_state(report: HostReport, *, is_plan: bool) -> str:
    if not is_plan or report.errors:
        return report.state
    if report.changes:
        return "would change"
    return "unchanged" if report.state in ("skipped", "unverified") else report.state


def _align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _build_plan_rows(reports: list[HostReport]) -> list[tuple[str, str, str]]:
    """Return one row for each change. A host and a role are named in their first row only."""
    hosts_by_plan: dict[tuple[str | None, tuple[tuple[str, str], ...]], list[str]] = {}
    for report in reports:
        plan = [(change["role"], change["change"]) for change in report.changes]
        if plan and not all(driver.get("ready") for driver in report.facts.get("drivers", {}).values()):
            plan.append(("", "(partitions, DaemonSets and labels can be planned only once the driver is loaded)"))
        key = (report.host if len(reports) <= MAX_UNGROUPED_HOSTS else None, tuple(plan))
        hosts_by_plan.setdefault(key, []).append(report.host)
    return [
        (
            sanitize_text(_summarize_hosts(hosts)) if index == 0 else "",
            "" if index and role == steps[index - 1][0] else role,
            _truncate_message(change),
        )
        for (_host, steps), hosts in hosts_by_plan.items()
        for index, (role, change) in enumerate(steps)
    ]


def _build_cells(report: HostReport) -> tuple[str, ...]:
    cause, healthy_count = report.cause, "?" if report.state == "unknown" else report.healthy_device_count
    return (
        f"{healthy_count}/{report.device_count}" if report.device_count else "",
        ", ".join(f"{count} {resource}" for resource, count in report.allocatable.items()),
        ", ".join(filter(None, report.driver_versions.values())),
        "" if not cause else f"{cause['link']}: {cause['code']}" if report.errors else f"({cause['code']})",
    )


def _summarize_hosts(hosts: list[str]) -> str:
    return hosts[0] if len(hosts) == 1 else f"{hosts[0]} and {len(hosts) - 1} more"


def _truncate_message(message: str) -> str:
    """Keep both ends of a long `message`, because the last line of a log is often the most useful."""
    message, half_length = sanitize_text(message), MAX_MESSAGE_LENGTH // 2
    if len(message) <= MAX_MESSAGE_LENGTH:
        return message
    return f"{message[:half_length]} [...] {message[-half_length:]}"
