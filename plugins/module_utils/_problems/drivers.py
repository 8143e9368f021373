"""Problems of drivers, their libraries and their tools."""

from __future__ import annotations

from .problem_type import ProblemType

PROBLEM_TYPES = {
    "driver-not-bound": ProblemType(
        "error",
        "driver",
        "A card has no driver.",
        "Install and load the vendor's driver; site.yml does so.",
        makes_scan_incomplete=True,
    ),
    "driver-foreign": ProblemType(
        "error",
        "driver",
        "Another driver, such as nouveau, is bound to a card.",
        "Block that driver and reboot, as site.yml does for nouveau; or leave the vendor out of accel_vendors.",
        makes_scan_incomplete=True,
    ),
    "module-missing": ProblemType(
        "error",
        "driver",
        "The driver is installed, but the running kernel has no module of it.",
        "Install that kernel's headers and run dkms autoinstall; site.yml does so.",
    ),
    "module-missing-next-kernel": ProblemType(
        "warning",
        "driver",
        "A newer kernel is installed, and has no module of the driver.",
        "Before the next reboot, install that kernel's headers and run dkms autoinstall -k with its release.",
    ),
    "module-unsigned": ProblemType(
        "error",
        "driver",
        "The kernel loads only signed modules, and the driver's is unsigned or its key is not enrolled.",
        "Install signed modules, or enroll DKMS's key (mokutil --import) and rebuild. A reboot alone does not help.",
    ),
    "module-flavour": ProblemType(
        "error",
        "driver",
        "NVIDIA's open module is installed for a card that needs the proprietary one, or the reverse.",
        "Run upgrade.yml, which installs the one that the cards need.",
    ),
    "driver-version-mismatch": ProblemType(
        "error",
        "driver",
        "The loaded module, the module on disk and the libraries have different versions.",
        "Drain and reboot. If the module on disk and the libraries differ, run upgrade.yml with the desired version.",
    ),
    "fabric-version-mismatch": ProblemType(
        "error",
        "driver",
        "The fabric manager is not at the driver's version, so it does not start and CUDA fails.",
        "Run upgrade.yml, or install nvidia-fabricmanager (from branch 620, libnvidia-fmdrv) at the driver's version.",
    ),
    "control-node-missing": ProblemType(
        "error",
        "devices",
        "A device node that every container needs does not exist.",
        "Load all of the driver's modules; site.yml does so.",
    ),
    "library-missing": ProblemType(
        "error",
        "driver",
        "A driver library that pods need was not found.",
        "Install the driver's libraries, and run ldconfig.",
    ),
    "tool-missing": ProblemType(
        "error",
        "driver",
        "The vendor's tool is not installed.",
        "Install the tool from the vendor's driver packages.",
        makes_scan_incomplete=True,
    ),
    "tool-failed": ProblemType(
        "error",
        "driver",
        "The vendor's tool exited with an error.",
        "Run the command on the node. After a driver upgrade, drain and reboot.",
        makes_scan_incomplete=True,
    ),
    "tool-timeout": ProblemType(
        "error",
        "driver",
        "The vendor's tool timed out.",
        "The driver may be hung: read the kernel log, drain and reboot. On a slow node, raise accel_scan_timeout.",
        makes_scan_incomplete=True,
    ),
    "tool-garbled": ProblemType(
        "error",
        "driver",
        "The output of the vendor's tool cannot be parsed.",
        "Run the command on the node, and report its output if it looks right.",
        makes_scan_incomplete=True,
    ),
    "fabric-not-ready": ProblemType(
        "error",
        "driver",
        "GPUs behind an NVSwitch cannot run CUDA yet.",
        "Install and start nvidia-fabricmanager at the driver's version; from branch 620, nvidia-fabricmanager-direct.",
    ),
}
