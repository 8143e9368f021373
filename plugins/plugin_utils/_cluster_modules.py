"""Runs the modules that call the API server inside the controller's process."""

from collections.abc import Mapping
from typing import Any, Protocol

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._errors import AccelError


class ClusterModule(Protocol):
    """A module that returns `nodes`, a result for each Node."""

    @property
    def OPTIONS(self) -> Mapping[str, Any]: ...

    def run_task(self, params: Any, check_mode: bool, /) -> Mapping[str, Any]: ...


def load_cluster_module(name: str) -> ClusterModule:
    """Import only the module `name`. Importing all of them in advance would slow down every run."""
    # ruff: disable[PLC0415]
    match name:
        case "node_labels":
            from ..modules import node_labels

            return node_labels
        case "_node_info":
            from ..modules import _node_info

            return _node_info
        case "_node_status":
            from ..modules import _node_status

            return _node_status
        case "_runtime_classes":
            from ..modules import _runtime_classes

            return _runtime_classes
        case "_daemonset_rollout":
            from ..modules import _daemonset_rollout

            return _daemonset_rollout
        case "_gpu_operator":
            from ..modules import _gpu_operator

            return _gpu_operator
        case "_upgrade_step":
            from ..modules import _upgrade_step

            return _upgrade_step
        case "_uninstall_step":
            from ..modules import _uninstall_step

            return _uninstall_step
        case "_burn_in_taints":
            from ..modules import _burn_in_taints

            return _burn_in_taints
        case "_verify_cluster":
            from ..modules import _verify_cluster

            return _verify_cluster
    # ruff: enable[PLC0415]
    raise AccelError(f"{name} is not a cluster module. Add it to load_cluster_module.")


def run_cluster_module(name: str, arguments: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Validate `arguments` against the options of the module `name`, run it, and return its result."""
    module = load_cluster_module(name)
    validation = ArgumentSpecValidator(module.OPTIONS).validate(dict(arguments))
    if validation.error_messages:
        raise AccelError("; ".join(validation.error_messages))
    return dict(module.run_task(validation.validated_parameters, check_mode))
