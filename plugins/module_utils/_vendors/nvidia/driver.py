"""NVIDIA's driver: the choice of package source, branch and module flavor, and the .run installer."""

from __future__ import annotations

import os
import platform
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ..._backend import module_build
from ..._backend.driver import GIB, DriverBackend, DriverVersions, PackageSet
from ..._backend.driver_config import Distribution
from ..._errors import AccelError
from ..._files import FileChange
from ..._packages import record as package_record
from ..._packages import versions
from ..._packages.artifacts import TEMPORARY_ROOT
from ..._packages.branches import BranchRule
from ..._packages.manager import PackageManager, run_unattended
from ..._problems.problem import Problem
from ..._system import kernel
from . import driver_compatibility as compatibility
from . import driver_license, driver_units
from .driver_versions import NVML_LIBRARY, get_fabric_manager_version, get_library_version

UNINSTALLER = "/usr/bin/nvidia-uninstall"
FIRST_BRANCH_TO_INSTALL_WHILE_LOADED = 545
FIRST_BRANCH_WITH_MODULE_TYPE = 560
FIRST_DIRECT_FABRIC_MANAGER_BRANCH = 620
SOURCE_PACKAGE_PATTERN = re.compile(r"nvidia.*(dkms|kernel-source)")
"""Ubuntu has dkms.conf and the sources in two packages."""


class NvidiaDriver(DriverBackend):
    # Debian renames the module, and maps the usual name to it in modprobe.d.
    module_aliases = ("nvidia-current-open", "nvidia-current", "nvidia-tesla", "nvidia-tesla-535", "nvidia-tesla-470")
    dkms_prefix = "nvidia"
    conflicting_drivers = ("nouveau", "NovaCore", "nova-core")
    modprobe_blocklist = "blacklist nouveau\nblacklist nova_core\noptions nouveau modeset=0\n"
    installer_version_pattern = r"^NVIDIA-Linux-\w+-(\d[\d.]*\d)"
    installer_marker_path = UNINSTALLER
    required_bytes = 2 * GIB
    branch_rule = BranchRule(
        re.compile(r"(?:nvidia|cuda-drivers)(?:-[a-z][a-z0-9]*)*?-(\d{3})(?:-|$)"),
        "Set accel_driver_nvidia_version to {branch}, or accel_driver_nvidia_source to nvidia",
    )
    compared_options = {"version": "", "flavour": "auto", "licence_token": ""}
    config_service = f"{driver_license.DAEMON}.service"
    secret_files = (driver_license.TOKEN_PATH,)

    @property
    def _source_option(self) -> str:
        return str(self.config.options.get("source", "auto"))

    @property
    def _flavor_option(self) -> str:
        return str(self.config.options.get("flavour", "auto"))

    @cached_property
    def _installed_flavor(self) -> str | None:
        module = self.find_module_file()
        return compatibility.get_flavor(module.license) if module else None

    def get_versions(self) -> DriverVersions:
        return super().get_versions()._replace(libraries=get_library_version(self.host, NVML_LIBRARY))

    def get_package_set(self, distribution: Distribution, version: str) -> PackageSet:
        config, release = self.config, distribution.version
        if config.installer and "." not in self.desired_version:
            raise AccelError(
                f"the installer's name, {config.installer.name}, contains no version. "
                f"Set the full version in {config.version_variable}."
            )
        sources = distribution.vendor_data.get(self.name, {})
        source = sources.get(self._select_source(sources, release, version), {})
        branch = self._select_branch(source, release, version)
        has_named_packages = bool(config.packages or config.files)
        # Nothing selects a branch of Debian's packages, so without `version` the release's branch is assumed.
        release_branch = None if version else _get_for_release(source.get("branches", {}), release)
        flavor = self._select_flavor(
            int(release_branch or branch), avoid_early_open=source.get("avoid_early_open", False)
        )
        if version or not has_named_packages:  # accel_driver_nvidia_branch does not apply to named packages
            self._validate_branch(branch)
        is_prebuilt = "signed" in source and not config.source and self._requires_signed_modules()
        placeholders = {"branch": branch, "open": "-open" if flavor == compatibility.OPEN else ""}
        next_release = kernel.find_next_release(self.host) or ""

        def list_packages(*keys: str) -> list[str]:
            templates = (template for key in keys for template in source.get(key, []))
            return [template.format(**placeholders, version="{version}", kernel="{kernel}") for template in templates]

        fabric_key = "nvswitch_direct" if branch >= FIRST_DIRECT_FABRIC_MANAGER_BRANCH else "nvswitch"
        fabric_packages = list_packages(fabric_key) if compatibility.has_nvswitch(self.host) else []
        has_nvlink5 = compatibility.has_nvlink5(self.host)
        optional_packages = list_packages("nvlink5_optional") if has_nvlink5 else []
        if next_release:
            kernel_packages = [*optional_packages, *(list_packages("signed")[-1:] if is_prebuilt else [])]
            optional_packages += [name.replace("{kernel}", next_release) for name in kernel_packages]
        needs_nvlsm_source = has_nvlink5 and self._source_option == "auto" and "nvlink5_source" in source
        repository_source = sources[source["nvlink5_source"]] if needs_nvlsm_source else source
        uses_package_set = not has_named_packages and (not config.installer or fabric_packages)
        return PackageSet(
            packages=list_packages("signed") if is_prebuilt else list_packages(flavor, "both"),
            version_locked_packages=fabric_packages,
            conflicts=list_packages(f"{flavor}_conflicts"),
            prerequisites=list_packages("nvlink5") if has_nvlink5 else [],
            optional_prerequisites=optional_packages,
            repository=(
                _get_repository(repository_source, distribution) if uses_package_set and not config.repository else {}
            ),
            version=version or (str(branch) if source.get("by_branch") else ""),
            is_prebuilt=is_prebuilt,
            hint=source.get("hint", ""),
            build_hint=source.get("build_hint", ""),
            branch_package=source["marker_package"] if release_branch and config.repository else "",
        )

    def _select_source(self, sources: dict[str, Any], release: str, version: str) -> str:
        """Resolve `auto` to the default source, or to its `fallback_source` if it does not support the hardware."""
        if self._source_option != "auto":
            return self._source_option
        default_name: str = sources.get("default", "")
        source = sources.get(default_name, {})
        if "fallback_source" not in source or self.config.repository:
            return default_name
        record = package_record.read_records(self.host).get(f"driver-{self.name}", package_record.PackageRecord())
        if source["marker_package"] in record.named:  # the two sources' packages conflict, so the source is kept
            return default_name
        default_branch = self._get_branch(_get_for_release(source.get("branches", {}), release) or version)
        is_too_old = default_branch < compatibility.FIRST_BLACKWELL_BRANCH and compatibility.has_blackwell(
            self.functions
        )
        return str(source["fallback_source"]) if is_too_old or compatibility.has_nvswitch(self.host) else default_name

    def _select_branch(self, source: dict[str, Any], release: str, version: str) -> int:
        """Return the branch of `version`, or else accel_driver_nvidia_branch unless `source` is known to lack it."""
        if version or self.config.source or self.config.repository:
            return self._get_branch(version)
        branch = self._get_branch(_get_for_release(source.get("branches", {}), release) or "")
        limits = _get_for_release(source.get("limited_releases", {}), release)
        return int(limits["default_branch"]) if limits and branch < limits["oldest_branch"] else branch

    def _get_branch(self, version: str) -> int:
        default_branch = versions.parse_version(self.config.options.get("branch"), "accel_driver_nvidia_branch")
        if not (version or default_branch):
            raise AccelError("accel_driver_nvidia_branch is empty. Set it to a branch, such as 580.")
        return versions.get_sort_key(version or default_branch)[0]

    def _validate_branch(self, branch: int) -> None:
        if reason := compatibility.find_branch_incompatibility(self.functions, branch):
            raise AccelError(
                f"{reason}. Set accel_driver_nvidia_version and, if necessary, accel_driver_nvidia_source, "
                "or name a compatible driver in accel_driver_packages or accel_driver_installer."
            )

    def _select_flavor(self, branch: int, *, avoid_early_open: bool = False) -> str:
        """Select the module flavor for `branch`. `auto` keeps the installed flavor if it supports the GPUs."""
        is_open_only = branch >= compatibility.FIRST_OPEN_ONLY_BRANCH
        if is_open_only and self._flavor_option == compatibility.PROPRIETARY:
            raise AccelError(
                f"branch {branch} has no proprietary module. Set accel_driver_nvidia_flavour to auto, "
                f"or accel_driver_nvidia_version to a branch before {compatibility.FIRST_OPEN_ONLY_BRANCH}."
            )
        installed = [self._installed_flavor] if self._installed_flavor and not is_open_only else []
        # An installer may be a vGPU guest driver, which the early open modules do not support.
        preferred = compatibility.rank_flavors(
            self.functions, branch, avoid_early_open=avoid_early_open or bool(self.config.installer)
        )
        is_automatic = self._flavor_option == "auto"
        reasons = []
        for flavor in dict.fromkeys([*installed, *preferred] if is_automatic else [self._flavor_option]):
            if not (reason := compatibility.find_flavor_incompatibility(self.functions, flavor)):
                return flavor
            reasons.append(reason)
        fix = "They cannot share a node." if is_automatic else "Set accel_driver_nvidia_flavour to auto."
        raise AccelError(f"{', and '.join(reasons)}. {fix}")

    def _requires_signed_modules(self) -> bool:
        return kernel.is_signature_enforced(self.host) and not kernel.find_enrolled_key(self.host)

    def list_replacement_reasons(self) -> list[str]:
        flavor = self._installed_flavor
        if flavor and (reason := compatibility.find_flavor_incompatibility(self.functions, flavor)):
            return [reason]
        if self._flavor_option not in ("auto", flavor):
            return [f"the {flavor} module is installed, not the {self._flavor_option}"]
        return []

    def find_version_lock_mismatch(self) -> str | None:
        if self.config.packages or self.config.files or not compatibility.has_nvswitch(self.host):
            return None
        fabric_version, driver_version = get_fabric_manager_version(self.host), self.get_versions().on_disk
        if fabric_version == driver_version:
            return None
        return f"the fabric manager is {fabric_version or 'missing'}, and the driver is {driver_version}"

    def diagnose_module(self, module: kernel.ModuleFile) -> list[Problem]:
        flavor = compatibility.get_flavor(module.license)
        reason = compatibility.find_flavor_incompatibility(self.functions, flavor)
        return [Problem("module-flavour", f"{reason}, and the {flavor} one is installed")] if reason else []

    def diagnose_services(self, driver_versions: DriverVersions) -> list[Problem]:
        if not compatibility.has_nvswitch(self.host):
            return []
        fabric_version = get_fabric_manager_version(self.host)
        driver_version = driver_versions.loaded or driver_versions.on_disk
        if not fabric_version or not driver_version or fabric_version == driver_version:
            return []
        message = f"the fabric manager is {fabric_version}, and the driver is {driver_version}"
        return [Problem("fabric-version-mismatch", message)]

    def build_install_commands(self, path: str, *, is_upgrade: bool) -> list[list[str]]:
        host, branch = self.host, self._get_branch(self.desired_version)
        flavor, options = self._select_flavor(branch), ["--silent", "--dkms"]
        # A display may depend on an installed DRM module.
        if not kernel.find_module_file(host, ["nvidia-drm"], kernel.get_running_release(host)):
            options.append("--no-drm")
        if branch >= FIRST_BRANCH_TO_INSTALL_WHILE_LOADED and host.exists("/sys/module/nvidia"):
            options.append("--allow-installation-with-running-driver")
        if branch >= FIRST_BRANCH_WITH_MODULE_TYPE:
            options.append(f"--kernel-module-type={flavor}")
        elif flavor == compatibility.OPEN:
            options.append("--kernel-module-build-directory=kernel-open")
        if kernel.is_signature_enforced(host) and (key := kernel.find_enrolled_key(host)):
            options += [f"--module-signing-secret-key={key.private}", f"--module-signing-public-key={key.certificate}"]
        return [["bash", path, *options]]

    def build_uninstall_commands(self, installer_path: str | None) -> list[list[str]]:
        return [[UNINSTALLER, "--silent"]] if self.host.exists(UNINSTALLER) else []

    def compile_module(
        self, manager: PackageManager, package_files: Sequence[Path], installer_path: str | None
    ) -> None:
        if installer_path:
            self._compile_installer_module(installer_path)
        else:
            source_packages = [path for path in package_files if SOURCE_PACKAGE_PATTERN.search(path.name)]
            module_build.build_dkms_packages(manager, source_packages)

    def _compile_installer_module(self, installer_path: str) -> None:
        host, release = self.host, kernel.get_running_release(self.host)
        is_open = self._select_flavor(self._get_branch(self.desired_version)) == compatibility.OPEN
        if not kernel.has_headers(host, release) or not host.find_tool("make"):
            return
        with tempfile.TemporaryDirectory(prefix="accel-", dir=TEMPORARY_ROOT) as root:
            run_unattended(host, "bash", installer_path, "--extract-only", "--target", f"{root}/installer")
            source_directory = f"{root}/installer/{'kernel-open' if is_open else 'kernel'}"
            command = ["make", "-C", source_directory, f"-j{os.cpu_count() or 1}", "modules", f"KERNEL_UNAME={release}"]
            module_build.run_build(host, command, release)

    def build_boot_files(self) -> dict[str, str]:
        return driver_units.build_unit_files(self.host, uses_installer=bool(self.config.installer))

    def plan_config_files(self) -> list[FileChange]:
        token = self.config.options.get("licence_token")
        return driver_license.plan_license_files(self.host, token) if token else []

    def list_services(self) -> list[str]:
        return [driver_units.BOOT_SERVICE, *driver_units.list_daemon_services(self.host)]


def _get_for_release(values: dict[str, Any], release: str) -> Any:
    """Return the item of `values` for `release`, such as 24.04, or else for its major version."""
    return values.get(release) or values.get(release.partition(".")[0])


def _get_repository(source: dict[str, Any], distribution: Distribution) -> dict[str, str]:
    """Return NVIDIA's repository for the release of `distribution`. It is empty if `source` has no `url`."""
    if "url" not in source:
        return {}
    for release in (distribution.version, distribution.version.partition(".")[0]):
        if key := source["keys"].get(release):
            architecture = platform.machine().replace("aarch64", "sbsa")
            url = source["url"].format(release=release.replace(".", ""), architecture=architecture)
            return {"url": url, "suite": "./", "key": f"{url}/{key}"}
    raise AccelError(
        f"NVIDIA's repository is not known for {distribution.name} {distribution.version}, "
        f"only for {', '.join(source['keys'])}. "
        "Give a URL and key in accel_driver_repository, or set accel_driver_nvidia_source to distribution."
    )


BACKEND = NvidiaDriver
