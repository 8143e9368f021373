"""Host paths for Allocate responses that stay valid across driver upgrades and renumbering.

The kubelet replays a stored response whenever a container restarts, so a response must contain only stable paths.
Each device gets private nodes under its own id, and each driver file a link whose name holds no version.
The nodes have mode 0666 and their directory 0700. A container's node gets the mode of the node that it is
created from, so a non-root user can use its device while the host's nodes stay as they are.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from .._files import remove_path
from .._host import Host
from .._model.device import ContainerEdits, Device
from .._model.scan_result import ScanResult

STAGE_DIRECTORY = Path("/run/accel/stage")
LINK_RECORDS = Path("/run/accel/dev-char")
"""Has a copy of each /dev/char link that this collection has created."""


@dataclass(frozen=True)
class StagedEdits:
    """`device_nodes` and `mounts` map a path in the container to a stable path on the host."""

    device_nodes: dict[str, str]
    mounts: dict[str, str]
    env: dict[str, str]


def stage_devices(host: Host, scan_result: ScanResult) -> tuple[dict[str, StagedEdits], dict[str, OSError]]:
    """Stage the devices of `scan_result`, and return the edits and the errors by device id. Write only changes."""
    root, links = host.path(str(STAGE_DIRECTORY)), find_missing_dev_char_links(scan_result) if host.is_live else {}
    staged: dict[str, StagedEdits] = {}
    errors: dict[str, OSError] = {}
    shared: dict[str, StagedEdits] = {}
    for device in (device for device in scan_result.devices if device.device_nodes):
        key, edits = device.edits_key, scan_result.container_edits[device.edits_key]
        try:
            root.parent.mkdir(parents=True, exist_ok=True)
            root.mkdir(mode=0o700, exist_ok=True)
            if stat.S_IMODE(root.stat().st_mode) != 0o700:
                root.chmod(0o700)
            own_nodes = _stage_device(host, root, device)
            common = shared[key] = shared.get(key) or _stage_shared_edits(host, root / key, edits)
            host_nodes = (*device.device_nodes, *edits.device_nodes.values())
            create_dev_char_links({link: node for link, node in links.items() if node in host_nodes})
        except OSError as error:
            errors[device.id] = error
        else:
            staged[device.id] = StagedEdits({**common.device_nodes, **own_nodes}, common.mounts, common.env)
    return staged, errors


def list_staged_ids(host: Host) -> set[str]:
    return set(map(unquote, host.list_directory(f"{STAGE_DIRECTORY}/devices")))


def remove_devices(host: Host, device_ids: Iterable[str]) -> None:
    for device_id in device_ids:
        remove_path(host.path(f"{STAGE_DIRECTORY}/devices") / _escape_name(device_id))


def list_staged_nodes(host: Host, device_id: str) -> list[str]:
    directory = f"{STAGE_DIRECTORY}/devices/{_escape_name(device_id)}"
    return [f"{directory}/{name}" for name in host.list_directory(directory)]


def find_missing_dev_char_links(scan_result: ScanResult) -> dict[Path, str]:
    """Return the missing links, with their targets. Without one, a daemon-reload revokes a container's device."""
    device_nodes = [node for device in scan_result.devices for node in device.device_nodes]
    shared = [node for edits in scan_result.container_edits.values() for node in edits.device_nodes.values()]
    links = {}
    for node in (*device_nodes, *shared):
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(node)
            link = Path(f"/dev/char/{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}")
            if stat.S_ISCHR(status.st_mode) and not (link.exists() and link.stat().st_rdev == status.st_rdev):
                links[link] = node
    return links


def create_dev_char_links(links: dict[Path, str]) -> None:
    for path, target in links.items():
        _ensure_symlink(LINK_RECORDS / path.name, target)
        _ensure_symlink(path, target)


def list_managed_dev_char_links() -> list[str]:
    records = {Path("/dev/char", record.name): record for record in LINK_RECORDS.glob("*")}
    return [str(link) for link, record in records.items() if link.is_symlink() and link.readlink() == record.readlink()]


def is_staged(device_id: str) -> bool:
    return (STAGE_DIRECTORY / "devices" / _escape_name(device_id)).exists()


def _escape_name(text: str) -> str:
    return quote(text, safe="")


def _stage_device(host: Host, root: Path, device: Device) -> dict[str, str]:
    directory, nodes = root / "devices" / _escape_name(device.id), device.container_nodes
    return {
        target: _copy_node(directory / str(index), host.path(node))
        for index, (target, node) in enumerate(nodes.items())
    }


def _stage_shared_edits(host: Host, directory: Path, edits: ContainerEdits) -> StagedEdits:
    mounts = {}
    for mount in edits.mounts:
        link = directory / "files" / _escape_name(mount.targets[0])
        _ensure_symlink(link, mount.source if host.is_live else str(host.path(mount.source)))
        mounts.update(dict.fromkeys(mount.targets, str(link)))
    for link in directory.glob("files/*"):
        if not link.exists():  # the driver dropped a file that an old response names, which must not become a directory
            _ensure_symlink(link, "/dev/null")
    for target, links in edits.link_directories.items():
        link_directory = directory / "links" / _escape_name(target)
        link_directory.mkdir(parents=True, exist_ok=True)
        for name, destination in links.items():
            _ensure_symlink(link_directory / name, destination)
        _remove_other_entries(link_directory, links)
        mounts[target] = str(link_directory)
    nodes = {
        target: _copy_node(directory / "nodes" / _escape_name(target), host.path(node))
        for target, node in edits.device_nodes.items()
    }
    return StagedEdits(nodes, mounts, edits.env)


def _copy_node(path: Path, node: Path) -> str:
    try:
        original = os.stat(node)
    except FileNotFoundError:
        path.unlink(missing_ok=True)
        return str(path)
    if not path.exists() or path.stat().st_rdev != original.st_rdev:
        try:
            temporary = _prepare_temporary_path(path)
            os.mknod(temporary, stat.S_IFMT(original.st_mode), original.st_rdev)
        except OSError:
            path.unlink(missing_ok=True)  # its number may be another card's
            raise
        temporary.chmod(0o666)
        temporary.replace(path)
    return str(path)


def _ensure_symlink(path: Path, target: str) -> None:
    if path.is_symlink():
        if str(path.readlink()) == target:
            return
    elif path.is_dir():  # containerd creates one when it starts a container before the stage exists
        shutil.rmtree(path)
    temporary = _prepare_temporary_path(path)
    temporary.symlink_to(target)
    temporary.replace(path)


def _prepare_temporary_path(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.new")
    temporary.unlink(missing_ok=True)
    return temporary


def _remove_other_entries(directory: Path, kept_names: Iterable[str]) -> None:
    for path in set(directory.glob("*")) - {directory / name for name in kept_names}:
        remove_path(path)
