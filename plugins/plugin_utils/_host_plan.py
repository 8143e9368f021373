"""Decides what each role does on one host. The roles read the result as `_accel_plan`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypedDict

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._model.facts import AccelFacts
from ..module_utils._model.provider import Provider
from ..module_utils._registry.partition import PARTITION_BACKENDS
from ..module_utils._registry.toolkit import TOOLKIT_BACKENDS
from ._driver_plan import has_unready_driver, is_driver_work_required

ADMISSION_VARIABLE = "_accel_admission"
CURRENT_CDI_STATE = {"current": True, "links_at_boot": False}
"""The fact `cdi` of a host whose specs need no change."""


class Admission(TypedDict):
    """The result of the discover role, which registers it as `ADMISSION_VARIABLE`."""

    node: str | None
    is_accelerator_node: bool
    is_managed: bool


class HostPlan:
    """Each property is one field of `_accel_plan`.

    A field is computed when it is read. It therefore follows each rescan, and needs only the variables that it uses.
    `get_variable` returns a host's templated variable by name.
    """

    def __init__(self, get_variable: Callable[[str], Any]) -> None:
        self._get_variable = get_variable

    @cached_property
    def _facts(self) -> AccelFacts:
        facts: AccelFacts = self._get_variable("ansible_facts")["accel"]
        return facts

    @cached_property
    def _admission(self) -> Admission:
        admission: Admission = self._get_variable(ADMISSION_VARIABLE)
        return admission

    @cached_property
    def _provider(self) -> Provider:
        provider: Provider = self._get_variable("accel_provider")
        return provider

    def _is_enabled(self, variable: str) -> bool:
        return bool(boolean(self._get_variable(variable), strict=False))

    @property
    def node(self) -> str | None:
        """The name of the host's Node, if it is an accelerator node."""
        return self._admission["node"]

    @property
    def is_accelerator_node(self) -> bool:
        """Whether the host has devices and a running kubelet."""
        return self._admission["is_accelerator_node"]

    @property
    def is_managed(self) -> bool:
        """Whether the host is an accelerator node that the roles may change."""
        return self._admission["is_managed"]

    @property
    def uses_agent_service(self) -> bool:
        return self._provider == "agent"

    @property
    def uses_agent_pod(self) -> bool:
        return self._provider == "daemonset"

    @property
    def uses_vendor_plugin(self) -> bool:
        return self._provider == "vendor"

    @property
    def device_vendors(self) -> list[str]:
        return list(dict.fromkeys(device["vendor"] for device in self._facts["devices"]))

    @property
    def _driver_pending(self) -> bool:
        """Whether a driver is missing only because check mode did not install it, which is no fault of the node."""
        return bool(self._get_variable("ansible_check_mode")) and has_unready_driver(self._facts)

    @property
    def scan_error(self) -> str:
        """The errors that make the scan incomplete, each with its fix. Empty if the roles can rely on the scan."""
        if self._facts["complete"] or self._driver_pending:
            return ""
        errors = (problem for problem in self._facts["problems"] if problem["severity"] == "error")
        message = " ".join(f"{error['code']}: {error['message']}. {error['fix']}" for error in errors)
        return message or "The device scan is incomplete. Run accel.k8s.device_scan to see its problems."

    @property
    def install_driver(self) -> bool:
        return self.is_managed and (is_driver_work_required(self._facts, self._get_variable) or bool(self.scan_error))

    @property
    def manage_partitions(self) -> bool:
        """Whether the inventory declares a partition layout for the host's cards, or an earlier run stored one."""
        return self.is_managed and any(
            self._get_variable(backend.layout_variable) or self._facts.get(backend.stored_layout_fact)
            for vendor, backend in PARTITION_BACKENDS.items()
            if vendor in self._facts["drivers"]
        )

    @property
    def apply_partitions(self) -> bool:
        return self.manage_partitions and not self._driver_pending

    @property
    def compare_partitions(self) -> bool:
        return self.manage_partitions and bool(self._facts["complete"])

    @property
    def runtime_vendors(self) -> list[str]:
        """Every vendor that has a container runtime, whether or not the host has its cards."""
        return list(TOOLKIT_BACKENDS)

    @property
    def configures_runtime(self) -> bool:
        """Whether the inventory lets the toolkit role register vendors' runtimes."""
        return self.uses_vendor_plugin or self._is_enabled("accel_toolkit_runtime")

    @property
    def runtime_handlers(self) -> list[str]:
        """The vendors whose runtime is registered on the host, each under the vendor's name."""
        if not self.is_managed:
            return []
        is_requested = self._is_enabled("accel_toolkit_runtime")
        return [
            vendor
            for vendor in self._facts["drivers"]
            if vendor in TOOLKIT_BACKENDS
            and (is_requested or (self.uses_vendor_plugin and TOOLKIT_BACKENDS[vendor].required_by_vendor_plugin))
        ]

    @property
    def create_links_at_boot(self) -> bool:
        """Whether a boot unit must create the /dev/char links, because no agent does."""
        return self.uses_vendor_plugin and any(TOOLKIT_BACKENDS[name].boot_link_files for name in self.runtime_handlers)

    @property
    def write_cdi_specs(self) -> bool:
        return self.is_managed and (self.create_links_at_boot or dict(self._facts["cdi"]) != CURRENT_CDI_STATE)

    @property
    def prepare_runtime(self) -> bool:
        return bool(self.runtime_handlers) or (self.write_cdi_specs and not self._agent_writes_cdi_specs)

    @property
    def _agent_writes_cdi_specs(self) -> bool:
        """Installing the agent writes the specs too, which saves the toolkit role's module call."""
        return self.run_agent and not self._facts["cdi"]["links_at_boot"] and self._is_enabled("_accel_runs_all_roles")

    @property
    def remove_daemonsets(self) -> bool:
        """Whether managed DaemonSets serve the host now."""
        return self.is_managed and bool(self._facts["stack"])

    @property
    def _manage_daemonsets(self) -> bool:
        return self.remove_daemonsets or (self.is_managed and not self.uses_agent_service)

    @property
    def deploy_daemonsets(self) -> bool:
        return self._manage_daemonsets and not self._driver_pending

    @property
    def compare_daemonsets(self) -> bool:
        return self._manage_daemonsets and bool(self._facts["complete"])

    @property
    def run_agent(self) -> bool:
        return self.is_managed and self.uses_agent_service

    @property
    def compare_agent(self) -> bool:
        """The scan has already shown that a settled agent has no change that pods could block."""
        uses_agent = self.uses_agent_service or self.uses_agent_pod
        return uses_agent and bool(self._facts["complete"]) and not self._facts["agent"]["settled"]

    @property
    def label_node(self) -> bool:
        return self.is_managed and not self._driver_pending

    @property
    def reuse_scan(self) -> bool:
        """Whether verification can use the last scan instead of a new module call.

        site.yml has just scanned the hosts that it set up, and seen their kubelets accept the devices. In check mode,
        a new scan would only report the changes that were not made.
        """
        if not self._admission or self._is_enabled("_accel_verify_current_state"):
            return False
        if self.is_accelerator_node and not self.is_managed:
            return False
        return self._is_enabled("ansible_check_mode") or (
            self._is_enabled("_accel_scan_is_current") and not self._is_enabled("accel_test_pods")
        )
