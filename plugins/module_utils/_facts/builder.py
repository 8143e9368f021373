"""Assembles `ansible_facts.accel`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._agent.installation import get_agent_facts
from .._drivers.missing_libraries import find_missing_packages
from .._host import Host
from .._model.facts import AccelFacts, CommonFacts
from .._model.scan_result import ScanResult
from .._model.settings import parse_resource_counts
from .._paths import DAEMONSET_RECORD
from .._registry.spec import VENDOR_SPECS
from .._scan.counts import CARD_COUNT_RECORD
from .._scan.options import SCAN_OPTIONS
from .._toolkit.runtime_checks import find_runtime_problems, get_cdi_state
from .identity import get_distribution, get_host_identity
from .other_plugins import find_other_plugins


def build_common_facts(host: Host, scan_result: ScanResult, params: Mapping[str, Any]) -> CommonFacts:
    """Return the facts that verification also uses, and add the container runtime's problems to `scan_result`.

    `params` has the scan options from which `scan_result` was made.
    """
    scan_result.problems += find_runtime_problems(host, scan_result)
    expects_devices = any(parse_resource_counts(params["expect"]).values())
    return {
        **scan_result.to_dict(),
        "host": get_host_identity(host),
        "other_plugins": find_other_plugins(host),
        "missing_driver_packages": find_missing_packages(host),
        "cdi": get_cdi_state(host, scan_result),
        "settings": {name: params[name] for name in SCAN_OPTIONS},
        "device_node": bool(scan_result.devices or expects_devices or host.exists(CARD_COUNT_RECORD.path)),
    }


def build_accel_facts(host: Host, scan_result: ScanResult, params: Mapping[str, Any]) -> AccelFacts:
    """Return `ansible_facts.accel`. `params` has the options of `device_scan`."""
    common_facts = build_common_facts(host, scan_result, params)
    layout_paths = [spec.partition_layout_path for spec in VENDOR_SPECS.values() if spec.partition_layout_path]
    return {
        **common_facts,
        "settings": {**common_facts["settings"], "selected": params["selected"]},
        "stack": DAEMONSET_RECORD.read(host),
        "mig_layout_stored": any(map(host.exists, layout_paths)),
        "distribution": get_distribution(host),
        "agent": get_agent_facts(host, scan_result, common_facts["settings"]),
    }
