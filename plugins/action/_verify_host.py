"""Verifies a host with the scan's settings, and returns its request for the verification of its Node.

An error in the module is returned as `error` for the report, and does not fail the task.
"""

from typing import Any

from ..module_utils._errors import AccelError
from ..module_utils._problems.runtimes import BROKEN_HANDLER_CODES
from ..module_utils._verify.stages import has_blocking_error, parse_accepted_codes
from ..plugin_utils._action import Action
from ..plugin_utils._cluster_requests import build_request
from ..plugin_utils._driver_plan import has_unready_driver
from ..plugin_utils._selecting import run_with_selection
from ..plugin_utils._values import SCAN_VARIABLES

REPAIRED_AFTER_SCAN = (*BROKEN_HANDLER_CODES, "cdi-spec-stale")
"""The toolkit role repairs these problems without scanning again."""


class ActionModule(Action):
    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        arguments, accepted_codes = self._task.args, self._parse_accepted_codes()
        scan_facts = task_vars["ansible_facts"]["accel"] if arguments["reuse_scan"] else None
        # An agent that was stale during the scan may have been restarted since, so its host is scanned again.
        if scan_facts and (self._task.check_mode or not scan_facts["agent"].get("stale")):
            result = self._reuse_scan({**scan_facts, "is_managed": True, "accept": accepted_codes})
        else:
            result = self._scan_host(accepted_codes, task_vars)
        request = {**arguments["request"], "facts": result["facts"]} if result.get("has_node") else {}
        if not request.get("test"):
            request.pop("test", None)
        return {**result, **build_request(arguments["request_id"], request, self.get_variable)}

    def _parse_accepted_codes(self) -> list[str]:
        codes = parse_accepted_codes(self._task.args["accept"])
        return [*codes, "node-not-ready"] if self._task.args["accept_not_ready"] else codes

    def _scan_host(self, accepted_codes: list[str], task_vars: dict[str, Any]) -> dict[str, Any]:
        arguments = {
            **{option: self.get_variable(variable) for option, variable in SCAN_VARIABLES.items()},
            "provider": self._task.args["provider"],
            "wait": self._task.args["wait"],
            "accept": accepted_codes,
        }
        try:
            result = run_with_selection(
                lambda module_arguments: self.execute_module("_verify_host", module_arguments, task_vars), arguments
            )
        except AccelError as error:
            last_stderr_line = (error.details.get("module_stderr") or "").strip().splitlines()[-1:]
            return {"error": " ".join((str(error), *last_stderr_line))}
        return {**result, "has_node": result["facts"]["host"]["kubelet"] != "absent"}

    def _reuse_scan(self, facts: Any) -> dict[str, Any]:
        is_accelerator_node = facts["host"]["kubelet"] == "running" and facts["device_node"]
        check_mode = self._task.check_mode
        # Check mode installs no driver, which is no fault of the node.
        driver_pending = check_mode and has_unready_driver(facts)
        problems = facts["problems"] if is_accelerator_node and not driver_pending else []
        facts["problems"] = [problem for problem in problems if problem["code"] not in REPAIRED_AFTER_SCAN]
        return {"facts": facts, "has_node": is_accelerator_node and not check_mode and not has_blocking_error(facts)}
