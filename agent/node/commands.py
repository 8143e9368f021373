"""The commands of accel-agent that concern the Node, outside the daemon."""

from __future__ import annotations

import fcntl
import time
from http import HTTPStatus

from ...plugins.module_utils._agent.files import CONFIG, PROGRAM, NodeConfig, is_agent_running
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._node_metadata.health_report import find_condition
from ..config import AgentConfig
from .api_client import ApiError, KubeObject
from .backoff import Backoff
from .condition import Condition, build_stopped_condition
from .own_node import STRATEGIC_MERGE_PATCH, OwnNode, build_status_patch
from .record import read_record
from .worker import remove_published_report


def report_stopped(host: Host) -> None:
    """Set an existing condition to Unknown. Retry until that succeeds, or an agent runs again or is removed."""
    backoff = Backoff()
    with host.path(PROGRAM).open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:  # a crash loop starts this command repeatedly
            return
        while not is_agent_running(host) and host.exists(PROGRAM) and (config := _find_node_config(host)):
            own_node = OwnNode(host, config)
            try:
                own_node.patch_node(own_node.read_node(), _build_stopped_patch, STRATEGIC_MERGE_PATCH)
            except AccelError as error:
                if isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND:
                    return
                print(f"accel-agent: {error}", flush=True)
                time.sleep(backoff.compute_next_delay())
            else:
                return


def remove_report(host: Host) -> None:
    if is_agent_running(host):
        raise AccelError("the running agent would publish again. Set accel_agent_kubeconfig to none, and run site.yml.")
    remove_published_report(host)


def _find_node_config(host: Host) -> NodeConfig | None:
    """The record comes first, because a damaged config may be the reason that the agent does not run."""
    return record.config if (record := read_record(host)) else AgentConfig.load(str(host.path(CONFIG.path))).node


def _build_stopped_patch(node: KubeObject) -> KubeObject:
    if not (stored := find_condition(node)):
        return {}
    current = Condition.from_dict(stored)
    stopped = build_stopped_condition(current)
    return {} if stopped == current else build_status_patch(node, stopped, None, time.time())
