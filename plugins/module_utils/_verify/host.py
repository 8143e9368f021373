"""Verifies the stages that are visible on the host, from the PCI bus to the kubelet. It changes nothing."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._agent import files as agent_files
from .._errors import AccelError
from .._facts.builder import build_common_facts
from .._host import Host
from .._kubelet import socket_check
from .._kubelet.kubelet import Kubelet
from .._model.provider import Provider
from .._model.scan_result import ScanResult
from .._model.settings import ScanSettings
from .._paths import DAEMONSET_RECORD
from .._problems.problem import Problem
from .._problems.runtimes import BROKEN_HANDLER_CODES
from .._scan.counts import find_missing_cards
from .._scan.faults import read_faults
from .._scan.options import SCAN_OPTIONS, parse_scan_settings
from .._wait import poll_while
from .agent import find_agent_problems
from .expectation import find_shortfalls
from .facts import KubeletFacts, VerificationFacts
from .hardware import relax_count_check, scan_hardware
from .runtime import find_runtime_problems
from .stages import has_blocking_error

FIRST_VERSION_WITH_GATE_ENABLED = (1, 10)
"""Earlier kubelets need the feature gate DevicePlugins=true."""
KUBELET_POLL_INTERVAL = 0.2
VERSION_COMMAND_TIMEOUT = 10


@dataclass(frozen=True)
class HostVerificationRequest:
    scan_options: Mapping[str, Any]
    scan_settings: ScanSettings
    provider: Provider
    kubelet_timeout: float
    accepted_codes: list[str]

    @classmethod
    def from_dict(cls, params: Mapping[str, Any]) -> HostVerificationRequest:
        return cls(
            scan_options={name: params[name] for name in SCAN_OPTIONS},
            scan_settings=parse_scan_settings(params),
            provider=params["provider"],
            kubelet_timeout=params["wait"],
            accepted_codes=params["accept"],
        )


def verify_host(host: Host, request: HostVerificationRequest) -> VerificationFacts:
    """Scan `host`, and return its facts with the problems of every stage up to the device plugin."""
    settings = request.scan_settings
    is_agent_installed = host.exists(agent_files.CONFIG.path) and request.provider in ("agent", "daemonset")
    # Under the default provider, a node that site.yml has never set up is taken to have a third-party plugin.
    is_managed = is_agent_installed or request.provider not in ("agent", "external")
    scan_result = scan_hardware(host, settings)
    if not is_managed:
        relax_count_check(scan_result, settings)
    missing_cards = find_missing_cards(host, settings, scan_result)
    facts: VerificationFacts = {
        # mypy requires the optional key `kubelet` in a ** item.
        **build_common_facts(host, scan_result, request.scan_options),  # type: ignore[typeddict-item]
        "is_managed": is_managed,
        "has_agent": is_agent_installed and request.provider == "agent" and not host.exists(DAEMONSET_RECORD.path),
        "accept": request.accepted_codes,
        "lost_cards": sum(maximum_count - count for _resources, maximum_count, count in missing_cards),
    }
    _raise_to_errors(facts, BROKEN_HANDLER_CODES)
    if facts["host"]["kubelet"] == "absent" and not any(settings.expect.values()):
        # The host is no Kubernetes node, and site.yml skips it too.
        facts["problems"] = [Problem("kubelet-absent", "no kubelet has run here").to_dict()] if facts["devices"] else []
        return facts
    if not facts["device_node"]:
        return facts
    kubelet = _wait_for_kubelet_devices(host, facts, 0 if has_blocking_error(facts) else request.kubelet_timeout)
    facts["kubelet"] = kubelet
    problems = _find_kubelet_problems(host, kubelet) or (find_agent_problems(host, facts) if is_agent_installed else [])
    problems += _find_kernel_faults(host, settings, scan_result, is_agent_installed=is_agent_installed)
    problems += find_runtime_problems(host, scan_result, is_agent_installed=is_agent_installed)
    facts["problems"] += [problem.to_dict() for problem in problems]
    # The agent needs no handler, and neither does a plugin that already advertises its devices.
    if not is_agent_installed and find_shortfalls(facts, kubelet["resources"]):
        _raise_to_errors(facts, ["handler-not-in-effect"])
    return facts


def _raise_to_errors(facts: VerificationFacts, codes: Container[str]) -> None:
    for problem in facts["problems"]:
        if problem["code"] in codes:
            problem["severity"] = "error"


def _find_kernel_faults(
    host: Host, settings: ScanSettings, scan_result: ScanResult, *, is_agent_installed: bool
) -> Iterator[Problem]:
    """Yield the faults in the kernel log. An agent handles those of present cards, and knows which were reset."""
    monitored_addresses = {device.pci for device in scan_result.devices if is_agent_installed}
    reasons = read_faults(host, settings).list_reasons(settings)
    for address in sorted(reasons.keys() - monitored_addresses):
        yield Problem("kernel-fault", f"{address}: {reasons[address]}")


def _wait_for_kubelet_devices(host: Host, facts: VerificationFacts, timeout: float) -> KubeletFacts:
    def get_status() -> KubeletFacts:
        status = socket_check.get_kubelet_status(Kubelet(host))
        return {
            "socket": status["socket"],
            "state": status["state"],
            "plugins": dict(status["plugins"]),
            "resources": status["resources"],
        }

    def lacks_devices(kubelet: KubeletFacts) -> bool:
        return kubelet["state"] != "live" or bool(find_shortfalls(facts, kubelet["resources"]))

    return poll_while(get_status, timeout, KUBELET_POLL_INTERVAL, condition=lacks_devices)


def _find_kubelet_problems(host: Host, kubelet: KubeletFacts) -> list[Problem]:
    if kubelet["state"] == "live":
        return []
    if kubelet["state"].startswith("missing") and (reason := _describe_disabled_gate(Kubelet(host))):
        return [Problem("kubelet-gate-off", reason)]
    return [Problem("kubelet-socket", socket_check.STATE_MESSAGES[kubelet["state"]].format(path=kubelet["socket"]))]


def _describe_disabled_gate(kubelet: Kubelet) -> str | None:
    """Return why the feature gate DevicePlugins is off, or None if it is not known to be."""
    if not kubelet.command_line:
        return None
    if gate := kubelet.config.get_feature_gate("DevicePlugins"):
        return f"the kubelet runs with DevicePlugins={gate}" if gate.lower() == "false" else None
    with contextlib.suppress(AccelError):
        output = kubelet.host.run([kubelet.command_line[0], "--version"], VERSION_COMMAND_TIMEOUT)
        version = re.search(r"v(\d+)\.(\d+)\S*", output.stdout)
        if version and (int(version[1]), int(version[2])) < FIRST_VERSION_WITH_GATE_ENABLED:
            return f"the kubelet is {version[0]}, and runs without DevicePlugins=true"
    return None
