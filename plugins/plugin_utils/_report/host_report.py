"""The state of one host, built from the variables that the play's tasks registered for it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, Self, TypedDict, get_args

from ...module_utils._burn_in.result import DeviceResult, find_problems
from ...module_utils._model.facts import DeviceFacts
from ...module_utils._problems.problem import Problem
from ...module_utils._problems.problem_type import STAGES, Stage
from ...module_utils._verify.stages import Finding, sort_problems
from .._cluster_requests import get_node_result
from .._host_plan import ADMISSION_VARIABLE
from .changes import PLANNED_CHANGES_VARIABLE, PlannedChange

HostState = Literal["broken", "failed", "unreachable", "unknown", "warning", "healthy", "unverified", "skipped"]
STATES: tuple[HostState, ...] = get_args(HostState)
"""In the order of the report."""
RESULT_VERSION = 1
VERIFICATION_VARIABLE = "_accel_verification_result"
BURN_IN_VARIABLE = "_accel_burn_in"
FAILED_VARIABLE = "_accel_failed"


class DeviceCounts(TypedDict):
    healthy: int
    total: int


class HostResult(TypedDict):
    """One host in `accel_result`. The keys are public."""

    state: HostState
    node: str | None
    link: Stage | None
    problems: list[Finding]
    devices: DeviceCounts
    drivers: dict[str, str | None]
    allocatable: dict[str, int]
    test_pods_passed: int
    changes: NotRequired[list[PlannedChange]]
    burn_in: NotRequired[list[DeviceResult]]


class AccelResult(TypedDict):
    """The published variable `accel_result`."""

    version: int
    summary: dict[HostState, int]
    hosts: dict[str, HostResult]


@dataclass
class HostReport:
    host: str
    problems: list[Finding]
    facts: Mapping[str, Any] = field(default_factory=dict)
    node_result: Mapping[str, Any] = field(default_factory=dict)
    """The result of `_verify_cluster` for the host's Node."""
    changes: list[PlannedChange] = field(default_factory=list)
    connection_failed: bool = False
    """A task lost its connection, and Ansible has not yet marked the host unreachable."""
    is_unverified: bool = False
    """The host is an accelerator node, and tags have deselected its verification."""
    burn_in: list[DeviceResult] = field(default_factory=list)

    @classmethod
    def from_variables(
        cls, host: str, variables: Mapping[str, Any], shared_variables: Mapping[str, Any], *, left_play: bool = False
    ) -> Self:
        """Build the report of `host` from its `variables`.

        `shared_variables` are those of any host, and hold the result of the cluster call. `left_play` says that
        Ansible has removed the host from the play.
        """
        try:
            if variables.get(FAILED_VARIABLE):
                report = cls._from_failed_task(host, variables)
            else:
                report = cls._from_verification(host, variables, shared_variables)
                if left_play and not report.errors:
                    report = cls._from_error(
                        host, "host-unreachable", "the connection failed; Ansible's message is above"
                    )
        except Exception as error:  # one host's unexpected data must not prevent the report of the others
            return cls._from_error(host, "host-failed", f"its results could not be read: {error!r}")
        report.changes = list(variables.get(PLANNED_CHANGES_VARIABLE, []))
        return report

    @classmethod
    def _from_error(cls, host: str, code: str, message: str) -> Self:
        return cls(host, sort_problems([Problem(code, message).to_dict()]))

    @classmethod
    def _from_failed_task(cls, host: str, variables: Mapping[str, Any]) -> Self:
        result = _get_failed_result(variables)
        connection_failed = bool(result.get("connection_failed"))
        code = "host-unreachable" if connection_failed else "host-failed"
        report = cls._from_error(host, code, _describe_failure(result))
        report.facts = variables.get("ansible_facts", {}).get("accel", {})
        report.connection_failed = connection_failed
        return report

    @classmethod
    def _from_verification(cls, host: str, variables: Mapping[str, Any], shared_variables: Mapping[str, Any]) -> Self:
        verification = variables.get(VERIFICATION_VARIABLE)
        if not verification:
            return cls(host, [], is_unverified=bool(variables.get(ADMISSION_VARIABLE, {}).get("is_accelerator_node")))
        if verification.get("unreachable"):
            return cls._from_error(host, "host-unreachable", verification["msg"])
        if "error" in verification:
            return cls._from_error(host, "host-failed", verification["error"])
        facts = verification.get("facts", {})
        node_result = get_node_result(host, shared_variables) if verification.get("has_node") else {}
        burn_in = list(variables.get(BURN_IN_VARIABLE, {}).get("devices", []))
        problems = [problem.to_dict() for problem in find_problems(burn_in)]
        problems += [*facts.get("problems", []), *node_result.get("problems", [])]
        if node_result.get("failed") and facts.get("device_node"):
            problems.append(Problem(node_result.get("code", "cluster-unreachable"), node_result["msg"]).to_dict())
        return cls(host, sort_problems(problems, facts.get("accept", ())), facts, node_result, burn_in=burn_in)

    @property
    def errors(self) -> list[Finding]:
        return [problem for problem in self.problems if problem["severity"] == "error"]

    @property
    def cause(self) -> Finding | None:
        """The error at the first failed stage, or else the first warning."""
        return next((problem for problem in self.problems if problem["severity"] != "note"), None)

    @property
    def state(self) -> HostState:
        if self.is_unverified:
            return "unverified"
        if not self.cause:
            return "healthy" if self.devices and "allocatable" in self.node_result else "skipped"
        if self.cause["link"] == "host":
            return "unreachable" if self.cause["code"] == "host-unreachable" else "failed"
        return "broken" if self.errors else "warning"

    @property
    def devices(self) -> list[DeviceFacts]:
        return list(self.facts.get("devices", []))

    @property
    def healthy_device_count(self) -> int:
        return sum(device["health"] == "healthy" for device in self.devices)

    @property
    def device_count(self) -> int:
        """Includes the cards that have left the PCI bus."""
        return len(self.devices) + int(self.facts.get("lost_cards", 0))

    @property
    def unlisted_device_counts(self) -> dict[str, int]:
        """The devices that `device_count` includes and `devices` lacks, by their health."""
        return {"missing": self.device_count - len(self.devices)}

    @property
    def model_counts(self) -> Counter[str]:
        return Counter(device["model"] or device["vendor"] for device in self.devices)

    @property
    def model_names(self) -> str:
        return ", ".join(sorted(self.model_counts))

    @property
    def driver_versions(self) -> dict[str, str | None]:
        return {vendor: driver["version"] for vendor, driver in self.facts.get("drivers", {}).items()}

    @property
    def allocatable(self) -> dict[str, int]:
        counts = self.node_result.get("allocatable", {}) if self.device_count else {}
        return {resource: count for resource, count in counts.items() if count}

    def to_dict(self) -> HostResult:
        result: HostResult = {
            "state": self.state,
            "node": self.node_result.get("name"),
            "link": self.errors[0]["link"] if self.errors else None,
            "problems": self.problems,
            "devices": {"healthy": self.healthy_device_count, "total": self.device_count},
            "drivers": self.driver_versions,
            "allocatable": self.allocatable,
            "test_pods_passed": self.node_result.get("tests_passed", 0),
        }
        if self.changes:
            result["changes"] = self.changes
        if self.burn_in:
            result["burn_in"] = self.burn_in
        return result


def _get_failed_result(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the rescued task's result, or that of its first failed loop item."""
    result: Mapping[str, Any] = variables["ansible_failed_result"]
    if result.get("_ansible_no_log") or variables["ansible_failed_task"].get("no_log"):
        return {"msg": "a task with no_log failed"}
    items = result.get("results") or []
    return next((item for item in items if isinstance(item, Mapping) and item.get("failed")), result)


def _describe_failure(result: Mapping[str, Any]) -> str:
    return " ".join(str(result[key]) for key in ("msg", "stderr") if result.get(key)) or "a task failed"


def sanitize_text(text: object) -> str:
    """Return `text` on one line, without the control characters with which a node could control the terminal."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return " ".join(printable.split()) or "-"


def format_problem(problem: Finding) -> str:
    message = sanitize_text(problem["message"])
    return f"{problem['code']}: {message}{'' if message.endswith(('.', '?')) else '.'}"


def sort_by_severity(reports: Iterable[HostReport]) -> list[HostReport]:
    """Sort by state, then by the stage of the cause. Equal reports keep the inventory's order."""
    return sorted(
        reports,
        key=lambda report: (STATES.index(report.state), STAGES.index(report.cause["link"]) if report.cause else 0),
    )


def group_by_cause(reports: Iterable[HostReport]) -> list[list[tuple[HostReport, Finding]]]:
    """Group the hosts whose causes have the same code and the same fix."""
    groups: dict[tuple[str, str], list[tuple[HostReport, Finding]]] = {}
    for report in reports:
        if cause := report.cause:
            groups.setdefault((cause["code"], cause["fix"]), []).append((report, cause))
    return list(groups.values())


def count_states(reports: Iterable[HostReport]) -> dict[HostState, int]:
    counts = Counter(report.state for report in reports)
    return {state: counts[state] for state in STATES}


def build_accel_result(reports: list[HostReport]) -> AccelResult:
    hosts = {report.host: report.to_dict() for report in reports}
    return {"version": RESULT_VERSION, "summary": count_states(reports), "hosts": hosts}
