"""Decides from the scan and the Node lookup whether the roles may change a host."""

from collections.abc import Mapping
from typing import Any

from ..module_utils._errors import AccelError
from ..plugin_utils._action import Action
from ..plugin_utils._cluster_requests import REQUEST_VARIABLE, get_host_result
from ..plugin_utils._host_plan import Admission


class ActionModule(Action):
    _requires_connection = False

    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        facts, is_managed = task_vars["ansible_facts"]["accel"], self._task.args["provider"] != "external"
        if facts["host"]["kubelet"] == "stopped" and facts["device_node"]:
            raise AccelError(
                "The kubelet is installed but not running, so no device can be advertised. "
                "Start it, and read its journal if it exits again."
            )
        if is_managed and not self._task.args["allow_other_plugins"] and facts["stack"].get("provider") != "vendor":
            _reject_conflicting_plugins(facts)
        if not task_vars[REQUEST_VARIABLE]["request"]:
            return dict(Admission(node=None, is_accelerator_node=False, is_managed=False))
        result = get_host_result(task_vars["inventory_hostname"], task_vars)
        if result["failed"]:
            return result
        return dict(Admission(node=result["name"], is_accelerator_node=True, is_managed=is_managed))


def _reject_conflicting_plugins(facts: Mapping[str, Any]) -> None:
    """Fail if another plugin serves one of the host's resources: the kubelet accepts both, and may then drop both."""
    other_plugins = facts["other_plugins"]
    if conflicts := [name for name in other_plugins["resources"] or [] if name in facts["resources"]]:
        raise AccelError(
            f"another device plugin already serves {', '.join(conflicts)} "
            f"(live sockets: {', '.join(other_plugins['sockets'])}). "
            "Remove it from this node, or set accel_provider to external to leave it in charge."
        )
