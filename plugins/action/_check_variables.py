"""Fails a host that has a misspelled or invalid variable, before any task runs without its value."""

from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import AccelError
from ..plugin_utils._action import Action
from ..plugin_utils._invocation import check_strategy
from ..plugin_utils._preload import preload_controller
from ..plugin_utils._variables import load_declared_variables, render_variables, validate_variables

preload_controller()  # here, because this is the first action of every playbook and role


class ActionModule(Action):
    _requires_connection = False

    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        check_strategy(self._task.get_play().strategy, len(task_vars["ansible_play_hosts_all"]))
        declared_variables = load_declared_variables()
        variables = render_variables(task_vars, declared_variables, self._templar.template)
        errors, warnings = validate_variables(variables, declared_variables)
        if variables.get("accel_disabled_devices") and variables.get("accel_provider") in ("vendor", "external"):
            errors.append("accel_disabled_devices needs accel_provider agent or daemonset. Other plugins ignore it.")
        for warning in warnings:
            Display().warning(warning)
        if errors:
            raise AccelError(" ".join(errors))
        return {}
