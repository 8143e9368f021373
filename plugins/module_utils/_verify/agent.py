"""Verifies the stage `plugin` on a host where the agent is installed."""

from __future__ import annotations

from .._agent import files as agent_files
from .._host import Host
from .._problems.problem import Problem
from .._registry.spec import VENDOR_SPECS
from .._system.systemd import Unit
from .expectation import find_shortfalls
from .facts import VerificationFacts
from .names import matches_vendor

AGENT_ONLY_CODES = {
    "metrics-unavailable",
    "node-publish-failed",
    *(code for spec in VENDOR_SPECS.values() for code in spec.agent_problem_codes),
}
"""Problems that the running agent detects, and a scan does not."""
JOURNAL_LINE_COUNT = 4


def find_agent_problems(host: Host, facts: VerificationFacts) -> list[Problem]:
    """Return the agent's problems. If it runs in a pod, the cluster explains why it has stopped or lacks devices."""
    kubelet, is_service = facts["kubelet"], facts["has_agent"]
    status = agent_files.read_running_status(host)
    if not status:
        if not is_service:
            return []
        message = f"accel-agent is not running. Its journal ends: {_read_agent_journal(host)}"
        return [Problem("plugin-stopped", message, "Correct what its journal names, and run site.yml to start it.")]
    if agent_files.is_status_stale(status):
        message = f"accel-agent has not updated its status for more than {agent_files.MAX_STATUS_AGE} s"
        pod_fix = "Check that /run has free space, read the log of the node's accel-agent pod, and delete that pod."
        return [Problem("plugin-stalled", message, None if is_service else pod_fix)]
    if sockets := _find_conflicting_sockets(facts):
        return [Problem("plugin-conflict", f"accel-agent is running, and so is the plugin on {', '.join(sockets)}")]
    problems = [
        Problem(problem["code"], problem["message"], problem.get("fix"))
        for problem in status["problems"]
        if problem["code"] in AGENT_ONLY_CODES
    ]
    if not is_service or not (shortfalls := find_shortfalls(facts, kubelet["resources"])):
        return problems
    message = f"the kubelet has {'; '.join(shortfalls)}"
    if not all(status["registered"].values()):
        fix = "Read the journals of accel-agent and the kubelet for the reason that the registration fails."
        return [*problems, Problem("plugin-unregistered", f"{message}. Its log: {_read_agent_journal(host)}", fix)]
    fix = (
        "Run site.yml, which applies the inventory's settings, such as accel_sharing. "
        "If they are applied, `accel-agent status` says why a device is not advertised."
    )
    return [*problems, Problem("plugin-count", message, fix)]


def _find_conflicting_sockets(facts: VerificationFacts) -> list[str]:
    return [
        socket
        for socket, state in facts["kubelet"]["plugins"].items()
        if state == "live"
        and not socket.startswith(agent_files.SOCKET_PREFIX)
        and any(matches_vendor(vendor, socket) for vendor in facts["drivers"])
    ]


def _read_agent_journal(host: Host) -> str:
    if not host.is_live:
        return ""
    return " | ".join(Unit(host, agent_files.UNIT_NAME).read_journal().splitlines()[-JOURNAL_LINE_COUNT:])
