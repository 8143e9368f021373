"""Problems of single devices, and of their partitioning and sharing."""

from __future__ import annotations

from .problem_type import ProblemType

PROBLEM_TYPES = {
    "device-unhealthy": ProblemType(
        "error",
        "devices",
        "A device is unhealthy; the message gives the reason.",
        "Read the kernel log and the vendor tool's report, then reset or replace the card.",
    ),
    "device-lost": ProblemType(
        "error",
        "pci",
        "A recorded card is no longer on the PCI bus or bound to its driver.",
        "Reboot the node, then reseat or replace the card. If it was removed on purpose, set accel_expect to the new "
        "count.",
    ),
    "device-locked-out": ProblemType(
        "error",
        "devices",
        "A card has failed three times in a week, and is not advertised until it is enabled.",
        "Read `accel-agent history`, repair or replace the card, then run `accel-agent enable ADDRESS`.",
    ),
    "device-disabled": ProblemType(
        "warning",
        "devices",
        "A device is disabled on purpose, and is not advertised.",
        "Run `accel-agent enable ADDRESS`, or remove it from accel_disabled_devices and run site.yml.",
    ),
    "disabled-no-match": ProblemType(
        "warning",
        "devices",
        "An entry of accel_disabled_devices matches no device of the node.",
        "Take the id or PCI address from `accel-agent status`, or remove the entry.",
    ),
    "burn-in-failed": ProblemType(
        "error",
        "devices",
        "A device has failed the burn-in.",
        "Take it out of service with `accel-agent disable ADDRESS --reason TEXT`, and collect the evidence with "
        "diagnostics.yml. Run burn_in.yml again after the repair. If the card is slower by design, raise "
        "accel_burn_in_tolerance_percent.",
    ),
    "burn-in-untested": ProblemType(
        "warning",
        "devices",
        "The burn-in has not tested a device; the message gives the reason.",
        "Remove that cause, and run burn_in.yml again.",
    ),
    "burn-in-no-match": ProblemType(
        "error",
        "devices",
        "An entry of accel_burn_in_devices matches no device of the node.",
        "Take the id or PCI address from `accel-agent status`, and select the node with --limit.",
    ),
    "device-held": ProblemType(
        "error",
        "devices",
        "A pod holds a device under an earlier resource name or id, so the agent does not advertise it.",
        "Delete that pod, or run upgrade.yml, which drains the node. The device then returns by itself.",
    ),
    "read-timeout": ProblemType(
        "error",
        "devices",
        "A read of sysfs or procfs has not returned, so the devices that it describes are not advertised.",
        "The driver may be hung: read the kernel log, then drain and reboot. On a slow node, raise accel_scan_timeout.",
        makes_scan_incomplete=True,
    ),
    "scan-failed": ProblemType(
        "error",
        "devices",
        "The agent's scan ended with an error, so it advertises no device until a scan succeeds.",
        "Read the journal of accel-agent.service.",
    ),
    "state-damaged": ProblemType(
        "warning",
        "devices",
        "A state file was damaged. Devices are served without it.",
        "Run site.yml to record the card count again. The agent rebuilds its files under /run by itself.",
    ),
    "state-newer": ProblemType(
        "warning",
        "devices",
        "A later release wrote a state file. Devices are served without it, and it is not overwritten.",
        "Run site.yml of that release, or delete the file.",
    ),
    "state-unwritable": ProblemType(
        "warning",
        "devices",
        "The agent cannot write a file. It keeps the state in memory, and tries again.",
        "Free some space on that filesystem.",
    ),
    "node-publish-failed": ProblemType(
        "warning",
        "plugin",
        "The agent cannot publish the devices' health and labels on its Node. It still serves the devices.",
        "Check the API server, and accel_agent_kubeconfig. `journalctl -u accel-agent` has the cause; the agent "
        "retries by itself.",
    ),
    "device-warning": ProblemType(
        "warning",
        "devices",
        "A device reports a minor fault, and is still advertised.",
        "Check the device with the vendor's tool.",
    ),
    "device-unaccounted": ProblemType(
        "error",
        "devices",
        "There are more cards on the bus than device nodes.",
        "Read the kernel log for a card that failed to start.",
    ),
    "mig-invalid": ProblemType(
        "error",
        "devices",
        "A card in MIG mode has no instances, or they do not suit the strategy.",
        "Set accel_mig_layout to instances that suit accel_mig_strategy, or change the strategy.",
    ),
    "mig-not-restored": ProblemType(
        "error",
        "devices",
        "A card that has a stored MIG layout is unpartitioned, so it is not advertised.",
        "Read the journal of accel-mig.service, then run site.yml.",
    ),
    "mps-invalid": ProblemType(
        "error",
        "devices",
        "MPS cannot share a device as accel_sharing specifies, so it is not advertised.",
        "Change that entry, or narrow it with select.",
    ),
    "mps-down": ProblemType(
        "error",
        "devices",
        "A card's MPS control daemon is not running, so the card is not advertised.",
        "Read the journal of accel-mps-<UUID>.service. For a new card, run site.yml.",
    ),
    "metrics-unavailable": ProblemType(
        "error",
        "devices",
        "The agent cannot listen on the address for its metrics.",
        "Stop the exporter that uses the port, or change accel_metrics_port or accel_metrics_address.",
    ),
    "product-unknown": ProblemType(
        "error",
        "devices",
        "Mixed insertion has no resource name for a card.",
        "Turn accel_mixed_insertion off, or serve the card through accel_custom.",
    ),
    "custom-no-match": ProblemType(
        "warning",
        "devices",
        "A custom definition matches nothing.",
        "Check that `match` covers a whole name under /dev, and that the driver is loaded.",
    ),
    "custom-path-missing": ProblemType(
        "error",
        "devices",
        "A custom definition's shared node or mount does not exist.",
        "Create the path, or remove it from accel_custom.",
    ),
    "not-ours": ProblemType(
        "note",
        "devices",
        "Integrated graphics, a passed-through card, or a partition without a resource name is not advertised.",
        "No action is needed. To advertise an integrated device, add the accel_custom entry in the message.",
    ),
}
