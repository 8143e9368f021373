"""Starts a node's burn-in, or waits for it and prints its progress and results."""

import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display

from ..module_utils._burn_in.request import REQUEST_OPTIONS, BurnInRequest
from ..module_utils._burn_in.result import get_node_verdict
from ..module_utils._errors import AccelError
from ..module_utils._scan.options import SCAN_OPTIONS
from ..plugin_utils._action import Action
from ..plugin_utils._report.burn_in import format_results
from ..plugin_utils._report.host_report import sanitize_text
from ..plugin_utils._values import SCAN_VARIABLES, normalize_scan_arguments

MAX_RECONNECTIONS = 6
RECONNECTION_DELAY = 10


class ActionModule(Action):
    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        arguments, host = dict(self._task.args), task_vars["inventory_hostname"]
        if "settings" in arguments:
            settings = self._validate_settings(arguments["settings"])
            response = self.execute_module("_burn_in", {**arguments, "settings": settings}, task_vars)
            if "job_id" in response:
                return {"job_id": response["job_id"]}
        elif arguments["job_id"]:
            while "result" not in (response := self._poll_job(arguments, task_vars)):
                Display().display(sanitize_text(f"{host}: {response['elapsed_seconds']} s, {response['stage']}"))
        else:  # check mode, where the first task has returned the plan
            return {"devices": task_vars["_accel_burn_in_job"]["devices"], "verdict": "untested"}
        devices, is_whole_node = response["result"]["devices"], response["result"]["is_whole_node"]
        Display().display(format_results(host, devices))
        accept_untested = boolean(self.get_variable("accel_burn_in_accept_untested"), strict=False)
        verdict = get_node_verdict(devices, is_whole_node=is_whole_node, accept_untested=accept_untested)
        return {"devices": devices, "verdict": verdict}

    def _poll_job(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        """Repeat the call after a connection error, since the job continues without the connection."""
        for _attempt in range(MAX_RECONNECTIONS):
            try:
                return self.execute_module("_burn_in", arguments, task_vars)
            except AnsibleConnectionFailure:
                time.sleep(RECONNECTION_DELAY)
        return self.execute_module("_burn_in", arguments, task_vars)

    def _validate_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return `settings` and the scan's options, converted to their types."""
        scan_arguments = {option: self.get_variable(variable) for option, variable in SCAN_VARIABLES.items()}
        validator = ArgumentSpecValidator({**SCAN_OPTIONS, **REQUEST_OPTIONS})
        validation = validator.validate({**normalize_scan_arguments(scan_arguments), **settings})
        if validation.error_messages:
            raise AccelError("; ".join(validation.error_messages))
        BurnInRequest.from_dict(validation.validated_parameters)
        return dict(validation.validated_parameters)
