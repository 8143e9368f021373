"""Removes what remains on a node after every role has removed its own files."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypedDict

from .._agent.removal import DIRECTORIES
from .._allocation import cdi
from .._files import plan_file_changes, remove_if_empty, remove_path
from .._host import Host
from .._kubelet.kubelet import Kubelet
from .._paths import BURN_IN_DIRECTORY, REPAIR_RECORD
from .._wait import poll_while
from .stopped_record import STOPPED_FILE

RESOURCE_EXPIRY_TIMEOUT = 420
"""The kubelet retains a resource for five minutes after its plugin has stopped."""


class KubeletResources(TypedDict):
    served: list[str]
    """Another device plugin advertises these."""
    retained: list[str]
    """The kubelet would report these again if they were removed from the Node now."""
    expired: list[str]
    """The kubelet dropped these during the wait."""


def remove_residual_files(host: Host, *, check_mode: bool) -> bool:
    removals = plan_file_changes(host, dict.fromkeys((STOPPED_FILE.path, REPAIR_RECORD.path)))
    has_burn_in_state = host.exists(BURN_IN_DIRECTORY)
    if not check_mode:
        if has_burn_in_state:
            remove_path(host.path(BURN_IN_DIRECTORY))
        for removal in removals:
            removal.apply(host)
        remove_if_empty(host, *DIRECTORIES, cdi.DIRECTORY, "/dev/char")  # a driver that stays keeps its records
    return bool(removals) or has_burn_in_state


def classify_kubelet_resources(host: Host, resources: Collection[str], *, wait: bool) -> KubeletResources:
    """Classify the kubelet's resources in the domains of `resources`. With `wait`, wait until none is retained."""
    kubelet, domains = Kubelet(host), {name.partition("/")[0] for name in resources}

    def list_checkpointed_resources() -> set[str]:
        return {name for name in kubelet.get_checkpointed_devices() if name.partition("/")[0] in domains}

    served = {name for name, devices in (kubelet.get_allocatable_devices() or {}).items() if devices}
    orphaned = list_checkpointed_resources() - served
    retained = poll_while(lambda: orphaned & list_checkpointed_resources(), RESOURCE_EXPIRY_TIMEOUT if wait else 0, 1)
    return {"served": sorted(served), "retained": sorted(retained), "expired": sorted(orphaned - retained)}
