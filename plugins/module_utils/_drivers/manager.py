"""Installs, loads and upgrades one vendor's driver on one node."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, TypedDict

from .._backend.driver import DriverBackend
from .._backend.driver_config import Distribution
from .._errors import AccelError
from .._files import FileChange
from .._model.facts import DriverFacts
from .._packages import downloads, versions
from .._packages.artifacts import ArtifactFetcher
from .._packages.installation import PackageInstallation, PackageRequest, create_package_manager
from .._packages.manager import HEADER
from .._packages.recorder import ChangeRecorder
from .._packages.selection import SHARED_VERSION, PackageRequirement
from .._scan import driver_loading
from .._system import kernel
from .._system.systemd import Unit
from . import preflight, system
from .comparison import DriverComparison
from .diagnosis import diagnose_driver
from .installer import DriverInstaller, InstallScope
from .missing_libraries import find_missing_vendor_packages
from .record import DriverRecord, read_records, write_record


class PendingDriverChange(TypedDict):
    part: Literal["driver"]
    vendors: list[str]
    change: str
    reload: bool
    reboot: bool


class DriverManager:
    def __init__(
        self,
        backend: DriverBackend,
        facts: DriverFacts,
        distribution: Distribution,
        recorder: ChangeRecorder,
        fetcher: ArtifactFetcher,
    ) -> None:
        self.backend, self.host, self.name = backend, backend.host, backend.name
        self.facts, self.distribution, self.recorder, self.fetcher = facts, distribution, recorder, fetcher
        self.record = read_records(self.host).get(self.name, DriverRecord())
        self.boot_id = self.host.read("/proc/sys/kernel/random/boot_id") or ""
        self.pending_change: PendingDriverChange | None = None
        """The result of `plan_upgrade`."""
        self.is_deferred = False
        """The vendor's installer must wait for the reboot that unbinds a conflicting driver."""
        self.adds_repository = False
        """The installation adds a repository that the node did not have."""

    @property
    def reboot_reason(self) -> str:
        """Why the node must reboot. Empty if no reboot is required, or if the node has rebooted since."""
        return self.record.reboot_reason if self.record.reboot_boot_id == self.boot_id else ""

    @property
    def _comparison(self) -> DriverComparison:
        return DriverComparison(self.backend, self.facts, self.distribution, self.record)

    def ensure_driver(self) -> None:
        """Install the driver if it is missing, and load it. An installed driver is never replaced."""
        backend = self.backend
        if not self.facts["ready"] and not self.reboot_reason:
            conflicting_drivers = self._find_conflicting_drivers()
            if not backend.find_module_file() and self._has_dkms_source() and not self.record.is_unfinished:
                self._install_scope(InstallScope.HEADERS)
                if self.recorder.check_mode:
                    return
            if not backend.is_installed() or self.record.is_unfinished:
                self._install_scope(InstallScope.DRIVER, has_conflict=bool(conflicting_drivers))
            if conflicting_drivers:
                self._block_drivers(conflicting_drivers)
            elif not self.reboot_reason:
                self.load_driver()
                self._complete_in_tree_driver()
        if backend.is_installed() and not self.reboot_reason:
            self._update_config_files()
            if reasons := self._comparison.plan_installation().reasons:
                self.recorder.warnings.append(f"{'; '.join(reasons)}. It was kept; upgrade.yml replaces it.")
            elif backend.config.allow_install and not backend.config.source:
                self._add_missing_libraries()

    def plan_upgrade(self) -> None:
        """Set `pending_change`. Raise AccelError if the upgrade would fail, so that no node is drained needlessly."""
        scope, reasons = self._comparison.plan_installation()
        conflicting_drivers, stale_module = self._find_conflicting_drivers(), self._comparison.describe_stale_module()
        if scope:
            installer = self._create_installer(scope)
            if not self.recorder.check_mode:
                installer.simulate_installation(self.fetcher)
        reasons += [f"{driver} holds the {self.name} cards" for driver in conflicting_drivers]
        reasons += filter(None, (stale_module, self.reboot_reason))
        if reasons:
            self.pending_change = {
                "part": "driver",
                "vendors": [self.name],
                "change": "; ".join(reasons),
                "reload": bool(stale_module or scope is InstallScope.DRIVER) and self.backend.is_reloadable,
                "reboot": bool(conflicting_drivers or self.reboot_reason or (scope and not self.backend.is_reloadable)),
            }

    def prepare_upgrade(self) -> None:
        """Download what `upgrade_driver` needs while the node still runs pods. Check mode keeps no download."""
        if scope := self._comparison.plan_installation().scope:
            installer = self._create_installer(scope)
            if self.recorder.check_mode:
                installer.fetch_artifacts(self.fetcher)
                installer.simulate_installation(self.fetcher)
            else:
                installer.prepare_installation(self.recorder, self.fetcher)

    def upgrade_driver(self) -> None:
        """Replace the driver on a drained node, and load nothing. With `is_deferred`, repeat it after the reboot."""
        conflicting_drivers = self._find_conflicting_drivers()
        if scope := self._comparison.plan_installation().scope:
            self._install_scope(scope, has_conflict=bool(conflicting_drivers))
        if conflicting_drivers:
            self._block_drivers(conflicting_drivers)

    def load_driver(self) -> None:
        """Load the modules, and start the services of a driver whose boot unit the collection wrote."""
        if not self.recorder.record_step(f"load the {self.name} driver"):
            return
        try:
            driver_loading.load_driver(self.host, self.name)
        except AccelError as error:
            causes = map(str, diagnose_driver(self.host, self.name))
            raise AccelError(" ".join([*causes, str(error)])) from error
        services = self.backend.list_services() if system.list_boot_units(self.host, self.record.files) else []
        for unit in (Unit(self.host, name) for name in services):
            if unit.get_properties("LoadState")["LoadState"] == "loaded":
                unit.run_action("start")
        if not self.reboot_reason:
            self._save_record(replace(self.record, reboot_reason="", reboot_boot_id=""))

    def _add_missing_libraries(self) -> None:
        """Install the libraries at the driver's version. No installed package changes, so pods keep running."""
        if not (names := find_missing_vendor_packages(self.host, self.name)):
            return
        manager = create_package_manager(self.host, self.distribution.family)
        version = self._comparison.get_installed_version()
        packages = [PackageRequirement((name,), SHARED_VERSION) for name in names]
        request = PackageRequest(
            "driver", self.name, packages, version=version, is_additive=True, branch_rule=self.backend.branch_rule
        )
        installation = PackageInstallation(manager, request, self.recorder)
        try:
            installation.simulate_installation(self.fetcher)
        except AccelError as error:  # a repository may have dropped this version, and the driver works without them
            self.recorder.warnings.append(
                f"{', '.join(names)} cannot be added to the {self.name} driver {version}, so pods get these libraries "
                f"only after upgrade.yml has installed another version. {error}"
            )
        else:
            installation.install_packages(self.fetcher)

    def _find_conflicting_drivers(self) -> list[str]:
        return [] if self.facts["ready"] else preflight.find_conflicting_drivers(self.backend)

    def _has_dkms_source(self) -> bool:
        prefix = self.backend.dkms_prefix
        return bool(prefix) and any(name.startswith(prefix) for name in self.host.list_directory(system.DKMS_DIRECTORY))

    def _create_installer(self, scope: InstallScope) -> DriverInstaller:
        """Plan the installation of `scope`, and check its preconditions."""
        backend, installed_version = self.backend, self._comparison.get_installed_version()
        if self.facts["loaded"] and not (installed_version or backend.is_installed() or self.record.method):
            raise AccelError(
                f"The {self.name} driver is loaded but not installed on the host, so a container or an earlier kernel "
                "package provides it. Remove that and reboot, or set accel_provider to external."
            )
        if not backend.config.allow_install:
            state = "differs from the inventory" if backend.is_installed() else "is not installed"
            raise AccelError(f"The {self.name} driver {state}. Install it, or set accel_driver_install to true.")
        installer = DriverInstaller(backend, self.distribution, installed_version, scope)
        installer.check_preconditions(self.record)
        if mirror_branch := installer.find_mirror_branch(self.fetcher):
            installer = DriverInstaller(backend, self.distribution, installed_version, scope, mirror_branch)
        if repository := installer.request.repository:
            self.adds_repository |= not installer.manager.has_repository(repository)
        return installer

    def _install_scope(self, scope: InstallScope, *, has_conflict: bool = False) -> None:
        """Install `scope`. `has_conflict` means that another driver is bound, which the vendor's installer rejects."""
        installer = self._create_installer(scope)
        installer.fetch_artifacts(self.fetcher)
        if self.recorder.check_mode:
            installer.simulate_installation(self.fetcher)
        if scope is InstallScope.FIRMWARE:
            self._flash_firmware(installer, is_upgrade=True)
        else:
            self._install_driver(installer, has_conflict=has_conflict)
        if not self.recorder.check_mode and not self.is_deferred:
            downloads.remove_downloads(self.host, f"driver-{self.name}")

    def _install_driver(self, installer: DriverInstaller, *, has_conflict: bool) -> None:
        previous_record = self.record
        if installer.installs_driver:
            self._save_record(replace(self.record, method=installer.method, is_unfinished=True))
        try:
            installer.install_packages(self.recorder, self.fetcher)
        except AccelError as error:
            if not error.details.get("changed"):
                self._save_record(previous_record)
            raise
        if installer.installer_file and has_conflict:
            self.is_deferred = True
            return
        if installer.installer_file:
            self._run_vendor_installers(installer)
        if installer.builds_module and self.recorder.record_step(f"build the {self.name} module"):
            installer.build_missing_modules()
        if installer.scope is not InstallScope.HEADERS:
            self._verify_installation()
            self._write_files(self.backend.build_boot_files())
        if installer.installs_driver:
            self._save_record(replace(self.record, source=self.backend.config.source, is_unfinished=False))

    def _run_vendor_installers(self, installer: DriverInstaller) -> None:
        """Install the driver and then the firmware. An upgrade takes the reverse order, as the installers require."""
        marker_path = self.backend.installer_marker_path
        is_upgrade = self.host.exists(marker_path) if marker_path else self.backend.is_installed()
        if account := self.backend.service_account:
            self._create_accounts(account)
        if is_upgrade and self.facts["loaded"]:
            self._flash_firmware(installer, is_upgrade=True)
        installer.run_installer(self.recorder, self.fetcher, is_upgrade=is_upgrade)
        if is_upgrade and not self.backend.is_reloadable:
            self._require_reboot(f"the new {self.name} driver takes effect at boot")
        self._flash_firmware(installer, is_upgrade=False)

    def _create_accounts(self, name: str) -> None:
        for account_type in system.list_missing_accounts(name):
            if self.recorder.record_step(f"add the {account_type} {name}"):
                system.add_account(self.host, account_type, name)
                self._save_record(replace(self.record, created_accounts=[*self.record.created_accounts, account_type]))

    def _flash_firmware(self, installer: DriverInstaller, *, is_upgrade: bool) -> None:
        if installer.firmware_file and installer.is_flash_required(self.record):
            installer.flash_firmware(self.recorder, self.fetcher, is_upgrade=is_upgrade)
            self._save_record(replace(self.record, firmware_checksum=str(installer.firmware_file.checksum)))
            self._require_reboot(f"the new {self.name} firmware takes effect at boot")

    def _verify_installation(self) -> None:
        """Check the result, because installers and package scripts exit with 0 after a failed or skipped build."""
        if self.recorder.check_mode:
            return
        backend = self.backend
        if not backend.is_installed():
            raise AccelError(
                f"The {self.name} driver is installed, but kernel {kernel.get_running_release(self.host)} has no "
                "module of it. Read the make.log under /var/lib/dkms; the driver may be too old for this kernel."
            )
        actual, desired = self._comparison.get_installed_version(), backend.desired_version
        if backend.has_version_on_disk and actual and not versions.matches_version(actual, desired):
            raise AccelError(f"The {self.name} driver that was installed is {actual}, not {desired}. Check its source.")
        if (next_release := kernel.find_next_release(self.host)) and not backend.find_module_file(next_release):
            self.recorder.warnings.append(f"Kernel {next_release}, which may boot next, has no {self.name} module.")

    def _complete_in_tree_driver(self) -> None:
        """Install the packages of an in-tree driver that has bound no device, as happens without its firmware."""
        backend, previous_record, step_count = self.backend, self.record, len(self.recorder.steps)
        has_packages = backend.is_in_tree and (self.name in self.distribution.vendor_data or backend.config.source)
        if not has_packages or not backend.config.allow_install or self.recorder.check_mode or previous_record.method:
            return
        if not any(map(backend.discovery.is_bound_to_driver, backend.list_functions())):
            self._install_scope(InstallScope.DRIVER)
            if len(self.recorder.steps) > step_count:
                self._require_reboot(f"the {self.name} module was loaded before its packages were installed")
            else:
                self._save_record(previous_record)

    def _block_drivers(self, conflicting_drivers: list[str]) -> None:
        path, names = f"{system.MODPROBE_DIRECTORY}/accel-{self.name}.conf", " and ".join(conflicting_drivers)
        if self.reboot_reason:
            return
        if self.record.reboot_reason and self.host.exists(path):
            raise AccelError(
                f"{names} holds the cards again after a reboot, though {path} blocks it. "
                "Something loads it by name, or the node boots another initramfs. Correct that, and reboot."
            )
        self._write_files({path: HEADER + self.backend.modprobe_blocklist})
        if self.recorder.record_step("rebuild the initramfs"):
            system.rebuild_initramfs(self.host)
        self._require_reboot(f"{names} holds the {self.name} cards, and is blocked from the next boot")

    def _update_config_files(self) -> None:
        changes = self.backend.plan_config_files()
        if changes and self._apply_file_changes(changes) and self.backend.config_service:
            Unit(self.host, self.backend.config_service).run_action("restart")

    def _write_files(self, contents: dict[str, str]) -> None:
        """Write `contents`, texts by path, and enable the boot units among them."""
        self._apply_file_changes([FileChange.from_content(self.host, path, text) for path, text in contents.items()])
        for unit in [] if self.recorder.check_mode else system.list_boot_units(self.host, contents):
            unit.run_action("daemon-reload")
            unit.run_action("enable")

    def _apply_file_changes(self, changes: list[FileChange]) -> bool:
        """Apply `changes`, except to files that someone else created. Return whether a file was written."""
        managed_changes = [
            change
            for change in changes
            if change.path in self.record.files or change.before is None or "accel" in change.path
        ]
        paths = {*self.record.files, *(change.path for change in managed_changes)}
        self._save_record(replace(self.record, files=sorted(paths)))
        return sum(map(self.recorder.write_file, managed_changes)) > 0

    def _require_reboot(self, reason: str) -> None:
        self._save_record(replace(self.record, reboot_reason=reason, reboot_boot_id=self.boot_id))

    def _save_record(self, record: DriverRecord) -> None:
        self.record = record
        if not self.recorder.check_mode:
            write_record(self.host, self.name, record)
