"""Reports on every Node of the cluster. One task reads and reports, so Ansible never copies the Nodes' data."""

from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import AccelError
from ..module_utils._verify.stages import parse_accepted_codes
from ..plugin_utils._cluster_modules import run_cluster_module
from ..plugin_utils._report.action import ReportAction
from ..plugin_utils._report.host_report import sort_by_severity
from ..plugin_utils._report.node_report import NodeReport, describe_failure

MODULE = "_node_status"
OPTION_VARIABLES = {
    "kubeconfig": "accel_kubeconfig",
    "context": "accel_kube_context",
    "selector": "accel_status_selector",
}


class ActionModule(ReportAction):
    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        accepted_codes = parse_accepted_codes(self._task.args["accept"])
        arguments = {option: value for option, name in OPTION_VARIABLES.items() if (value := self.get_variable(name))}
        if self._task.delegate_to == "localhost":
            result = run_cluster_module(MODULE, arguments, self._task.check_mode)
        else:
            result = self.execute_module(MODULE, arguments, task_vars)
        for warning in result.get("warnings", []):
            Display().warning(str(warning))
        if not result["nodes"] and "selector" in arguments:
            raise AccelError(f"No Node matches accel_status_selector, which is {arguments['selector']!r}. Correct it.")
        reports = sort_by_severity(
            NodeReport.from_status(name, status, accepted_codes) for name, status in result["nodes"].items()
        )
        return {**self.publish_reports(reports), "failure": describe_failure(reports)}
