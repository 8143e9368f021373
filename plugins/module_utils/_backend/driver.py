"""The driver interface: the vendor-specific part of installing, comparing, diagnosing and removing a driver.

A vendor's driver.py exports a subclass of DriverBackend as `BACKEND`, which `_drivers` instantiates for each host.
No playbook installs, loads, upgrades or removes the driver of a vendor without that file.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from .._errors import AccelError
from .._files import FileChange
from .._host import Host
from .._packages import versions
from .._packages.branches import BranchRule
from .._packages.manager import HEADER, PackageManager
from .._problems.problem import Problem
from .._system import kernel, pci
from .discovery import DiscoveryBackend
from .driver_config import Distribution, DriverConfig

GIB = 1 << 30


class DriverVersions(NamedTuple):
    """None means that the component is absent or reports no version."""

    loaded: str | None = None
    on_disk: str | None = None
    libraries: str | None = None

    def __str__(self) -> str:
        subjects = ("the loaded module is", "the module on disk is", "the libraries are")
        return ", ".join(f"{subject} {version}" for subject, version in zip(subjects, self) if version)


@dataclass(frozen=True)
class PackageSet:
    """The packages that the distribution's data file specifies for this node."""

    packages: list[str] = field(default_factory=list)
    version_locked_packages: list[str] = field(default_factory=list)
    """Required at the driver's version, also if an installer provides the driver."""
    prerequisites: list[str] = field(default_factory=list)
    optional_prerequisites: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    repository: dict[str, str] = field(default_factory=dict)
    version: str = ""
    is_prebuilt: bool = False
    """The distribution has built and signed the modules."""
    hint: str = ""
    """Appended to the error about an unavailable package."""
    build_hint: str = ""
    """Appended to the error about a module that does not compile."""
    branch_package: str = ""
    """If set, the backend has assumed a branch, and the mirror's version of this package gives the actual branch."""


class DriverBackend:
    """One vendor's driver on one host."""

    is_in_tree: ClassVar[bool] = False
    """The kernel includes the module, so there is nothing to build or pin."""
    is_reloadable: ClassVar[bool] = True
    """A new version takes effect without a reboot."""
    has_version_on_disk: ClassVar[bool] = True
    """The installed files are known to report the same version as the vendor's tool."""
    has_firmware_installer: ClassVar[bool] = False
    module_aliases: ClassVar[tuple[str, ...]] = ()
    """Other names under which distributions install the main kernel module."""
    dkms_prefix: ClassVar[str] = ""
    """The prefix of the driver's directory name in /var/lib/dkms."""
    conflicting_drivers: ClassVar[tuple[str, ...]] = ()
    """Other kernel drivers that bind the devices and may be blocked."""
    modprobe_blocklist: ClassVar[str] = ""
    """The lines for modprobe.d that block `conflicting_drivers`."""
    installer_version_pattern: ClassVar[str | None] = None
    """Its first group matches the version in an installer's file name. None if the vendor has no installer."""
    installer_marker_path: ClassVar[str | None] = None
    """A file that the installer creates and the packages do not."""
    service_account: ClassVar[str | None] = None
    """The user and group that the installer requires."""
    required_bytes: ClassVar[int] = GIB // 2
    """The disk space needed under /usr, and again under /var while the driver is unpacked and built."""
    branch_rule: ClassVar[BranchRule | None] = None
    compared_options: ClassVar[Mapping[str, str]] = {}
    """The defaults of the `DriverConfig.options` for which any other value makes site.yml check a working driver."""
    config_service: ClassVar[str | None] = None
    """The unit to restart when a file of `plan_config_files` has changed."""
    secret_files: ClassVar[tuple[str, ...]] = ()
    """The files of `plan_config_files` that no diff may show. Each is alone in a directory that is removed with it."""

    def __init__(self, host: Host, discovery: DiscoveryBackend, config: DriverConfig) -> None:
        self.host, self.discovery, self.config = host, discovery, config
        self.spec, self.name = discovery.spec, discovery.spec.name
        self._validate_config()
        self.functions = self.list_functions()

    def _validate_config(self) -> None:
        config = self.config
        if config.installer and not self.installer_version_pattern:
            raise AccelError(f"{self.name} has no installer. Use accel_driver_files or accel_driver_packages.")
        if config.firmware and not self.has_firmware_installer:
            raise AccelError(f"{self.name} has no firmware installer. Remove accel_driver_firmware.{self.name}.")
        if config.firmware and not config.installer:
            raise AccelError(f"accel_driver_firmware.{self.name} requires accel_driver_installer.{self.name}.")
        if config.version and self.is_in_tree and not config.source:
            raise AccelError(
                f"{config.version_variable} is {config.version}, but the kernel provides the {self.name} driver. "
                "Unset the version, or name another driver in accel_driver_packages or accel_driver_files."
            )

    @cached_property
    def desired_version(self) -> str:
        """The version in the installer's file name, or else `config.version`."""
        installer, version = self.config.installer, self.config.version
        match = re.search(self.installer_version_pattern or "", installer.name) if installer else None
        if match and not versions.matches_version(match[1], version):
            raise AccelError(f"{self.config.version_variable} is {version}, and the installer is for {match[1]}.")
        return match[1] if match else version

    def list_functions(self) -> list[pci.PciFunction]:
        """Read the PCI functions that the driver must bind, without passthrough and excluded functions."""
        return [
            function
            for function in pci.list_functions(self.host, self.spec.pci_vendor_ids)
            if self.discovery.is_accelerator(function)
            and not function.is_passthrough
            and not self.discovery.get_exclusion_reason(self.host, function)
        ]

    def find_module_file(self, release: str = "") -> kernel.ModuleFile | None:
        """Find the main module for the kernel `release`, by default the running one."""
        names = (self.spec.kernel_modules[0], *self.module_aliases)
        return kernel.find_module_file(self.host, names, release or kernel.get_running_release(self.host))

    def get_versions(self) -> DriverVersions:
        module, module_name = self.find_module_file(), self.spec.kernel_modules[0].replace("-", "_")
        loaded_version = (self.host.read(f"/sys/module/{module_name}/version") or "").lstrip("v") or None
        return DriverVersions(loaded_version, module.version if module else None)

    def is_installed(self) -> bool:
        """Check for the running kernel's module, or for a version file, because some vendors' module names vary."""
        return bool(self.find_module_file() or self.get_versions().on_disk)

    def get_package_set(self, distribution: Distribution, version: str) -> PackageSet:
        """Select the packages for `version`, which may be a prefix or empty, from the data of `distribution`."""
        data = distribution.vendor_data.get(self.name, {})
        return PackageSet(**data, is_prebuilt=bool(data) and self.is_in_tree and not self.config.source)

    def list_replacement_reasons(self) -> list[str]:
        """List the reasons, other than its version, why the installed driver must be replaced."""
        return []

    def find_version_lock_mismatch(self) -> str | None:
        """Describe a package of `PackageSet.version_locked_packages` that is missing or has another version."""
        return None

    def diagnose_module(self, module: kernel.ModuleFile) -> list[Problem]:
        """Return the vendor-specific problems of the installed `module`."""
        return []

    def diagnose_services(self, driver_versions: DriverVersions) -> list[Problem]:
        """Return the problems of the daemons that must match `driver_versions`."""
        return []

    def build_install_commands(self, path: str, *, is_upgrade: bool) -> list[list[str]]:
        """Build the commands that run the installer at `path`. Required with `installer_version_pattern`."""
        raise NotImplementedError

    def build_firmware_command(self, path: str, *, is_upgrade: bool) -> list[str]:
        """Build the command that runs the firmware installer at `path`. Required with `has_firmware_installer`."""
        raise NotImplementedError

    def build_uninstall_commands(self, installer_path: str | None) -> list[list[str]]:
        """Build the commands that undo the installer. `installer_path` is set only without `installer_marker_path`."""
        raise NotImplementedError

    def compile_module(
        self, manager: PackageManager, package_files: Sequence[Path], installer_path: str | None
    ) -> None:
        """Compile the module in `package_files` or `installer_path` without installing it, if that is possible."""

    def build_boot_files(self) -> dict[str, str]:
        """Return the contents, by path, of the files that load the driver at boot."""
        modules = "".join(f"{module}\n" for module in self.spec.kernel_modules)
        return {f"/etc/modules-load.d/accel-{self.name}.conf": HEADER + modules}

    def plan_config_files(self) -> list[FileChange]:
        """Plan the files that site.yml keeps current for an installed driver."""
        return []

    def list_services(self) -> list[str]:
        """List the units to start after the modules are loaded, in start order."""
        return []


class InTreeDriverBackend(DriverBackend):
    """A driver that is part of the kernel. The distribution's packages provide only firmware and extra modules."""

    is_in_tree = True

    def build_boot_files(self) -> dict[str, str]:
        return {}
