"""The base class of the actions that publish a report."""

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ...module_utils._errors import AccelError
from ...module_utils._files import replace_file
from .._action import Action
from .host_report import HostReport, build_accel_result
from .page import render_page
from .table import render_table


class ReportAction(Action):
    def publish_reports(self, reports: list[HostReport], *, is_plan: bool = False) -> dict[str, Any]:
        """Print the table, and write the page if the task has `write_page`. The result sets `accel_result`."""
        Display().display(render_table(reports, is_plan=is_plan))
        statistics = {"data": {"accel_result": build_accel_result(reports)}, "aggregate": False, "per_host": False}
        result: dict[str, Any] = {"ansible_stats": statistics}
        if self._task.args["write_page"]:
            try:
                result |= self._write_page(reports)
            except (AccelError, AnsibleError, OSError, RuntimeError) as error:  # only nodes affect the exit status
                Display().warning(f"The report could not be written: {error}. Set accel_report_path.")
        return result

    def _write_page(self, reports: list[HostReport]) -> dict[str, Any]:
        """Write the page on the controller, or return it for `accel_report_host`."""
        page_path, page_host = self.get_variable("accel_report_path"), self.get_variable("accel_report_host")
        if not page_path:
            return {}
        if page_host:
            return {"page": render_page(reports), "page_path": page_path, "page_host": page_host}
        path = Path(str(page_path)).expanduser().absolute()
        replace_file(path, render_page(reports).encode(errors="replace"))
        Display().display(f"\nThe report is in {path}")
        return {}
