"""Reports on every host of the play, including failed and unreachable ones. It runs once."""

from typing import Any

from ..plugin_utils._report.action import ReportAction
from ..plugin_utils._report.host_report import HostReport, sort_by_severity


class ActionModule(ReportAction):
    _requires_connection = False

    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        hostvars, remaining_hosts = task_vars["hostvars"], set(task_vars["ansible_play_hosts"])
        # raw_get: a failed task and its result hold templates that are undefined outside that task.
        reports = sort_by_severity(
            HostReport.from_variables(host, hostvars.raw_get(host), task_vars, left_play=host not in remaining_hosts)
            for host in task_vars["ansible_play_hosts_all"]
        )
        result = self.publish_reports(reports, is_plan=bool(self._task.args["show_changes"]))
        return {**result, "disconnected_hosts": [report.host for report in reports if report.connection_failed]}
