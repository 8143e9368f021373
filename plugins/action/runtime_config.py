from __future__ import annotations

from typing import Any

from ..module_utils._module import ROOT_OPTION
from ..module_utils._errors import AccelError
from ..plugin_utils._runtime import plan
from ..plugin_utils._runtime.action import RuntimeAction

OPTIONS = {
    **ROOT_OPTION,
    "runtime": {"type": "str", "choices": ["auto", "containerd", "docker", "crio"], "default": "auto"},
    "name": {"type": "str"},
    "binary": {"type": "str"},
    "default": {"type": "bool"},
    "cdi": {"type": "bool"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "path": {"type": "str"},
    "restart": {"type": "bool", "default": True},
}


class ActionModule(RuntimeAction):
    def run_action(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        _result, params = self.validate_argument_spec(OPTIONS, required_by={"default": "name", "binary": "name"})
        request = plan.ConfigRequest(
            name=params["name"],
            binary=params["binary"],
            default=params["default"],
            cdi=params["cdi"],
            state=params["state"],
        )
        is_present = request.state == "present"
        target = {key: params[key] or None for key in ("root", "runtime", "path")}
        self.inspect_runtime(
            task_vars, target=target, binary=request.binary, handler=None if is_present else request.name
        )
        config_plan = plan.build_plan(plan.load_runtime_config(self.node, self.read_files, params["path"]), request)
        if is_present and request.binary:
            self.require_binary(config_plan, request.binary)
        if self.node["ignores_path"]:
            message = f"the daemon does not use {params['path']}. It reads another file, {self.node['config']}."
            if is_present and params["restart"]:
                raise AccelError(f"{message} Omit path.")
            config_plan.warnings.append(message)
            return self.apply_plan(config_plan, allow_restart=False)
        if self.node["pods"] and config_plan.alters_runtime:
            pods = ", ".join(self.node["pods"])
            config_plan.warnings.append(
                f"these pods use {request.name}, and cannot restart a container without it: {pods}"
            )
        return self.apply_plan(config_plan, allow_restart=params["restart"])
