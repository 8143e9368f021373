"""Runs the module _diagnostics, and writes the archive that it returns on the controller."""

import base64
import re
import time
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._errors import AccelError
from ..module_utils._files import replace_file
from ..plugin_utils._action import Action


class ActionModule(Action):
    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        """Return the final path as `archive`, and as `local_path` the path on the controller."""
        host = task_vars["inventory_hostname"]
        name = f"{re.sub(r'[^\w.-]|^[.-]', '_', host)}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        facts = {} if self._task.args.get("scan_error") else task_vars["ansible_facts"].get("accel", {})
        result = self.execute_module("_diagnostics", {**self._task.args, "name": name, "facts": facts}, task_vars)
        if result["content"] is None:
            return {"archive": None, "msg": "Check mode collects nothing."}
        path = Path(str(self.get_variable("accel_diagnostics_directory")), f"{name}.tar.gz")
        if self.get_variable("accel_diagnostics_host"):
            local_path = Path(constants.DEFAULT_LOCAL_TMP, path.name)  # Ansible removes that directory at exit
        else:
            local_path = path = path.expanduser().absolute()
        try:
            replace_file(local_path, base64.b64decode(result["content"]), 0o600)
        except OSError as error:
            raise AccelError(f"The archive cannot be written: {error}. Set accel_diagnostics_directory.") from error
        if sources := result["incomplete"]:
            Display().warning(
                f"{host}: {len(sources)} item(s) reached a time or size limit, first `{sources[0]}`. "
                "The archive's summary.txt lists them."
            )
        return {"archive": str(path), "local_path": str(local_path), "incomplete": sources}
