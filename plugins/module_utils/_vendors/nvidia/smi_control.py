"""Reads and changes a GPU's MIG state and modes, and resets it, through nvidia-smi."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from ..._errors import AccelError
from ..._host import CommandOutput, Host
from . import smi_parser
from .paths import EXTRA_TOOL_DIRECTORIES
from .smi_parser import MIG_MODES

T = TypeVar("T")
COMMAND_TIMEOUT = 120
RESET_TIMEOUT = 600
EMPTY_LIST_MESSAGE = re.compile(r"No (GPU instances|compute instances|MIG-enabled devices) found")


class MigMode(NamedTuple):
    current: bool | None
    """None if the GPU does not support MIG."""
    pending: bool | None


class Profile(NamedTuple):
    id: int
    max_count: int
    starts: tuple[int, ...]
    """The memory slices at which an instance may start."""
    size: int
    """The number of memory slices that an instance occupies."""


class Placement(NamedTuple):
    """A GPU instance and its first memory slice."""

    profile_name: str
    profile_id: int
    start: int

    def __str__(self) -> str:
        """Format it for `mig -cgi` and for the stored layout."""
        return f"{self.profile_id}:{self.start}"


def parse_profiles(profile_table: str, placement_table: str) -> dict[str, Profile]:
    """Parse one GPU's `mig -lgip` (`profile_table`) and `mig -lgipp` (`placement_table`), by profile name."""
    placement_rows = re.findall(r"Profile ID +(\d+) Placements? *: *\{([\d,]+)\}:(\d+)", placement_table)
    starts_and_sizes = {
        int(profile_id): (tuple(map(int, starts.split(","))), int(size)) for profile_id, starts, size in placement_rows
    }
    rows = re.findall(r"^\| +\d+ +MIG (\S+) +(\d+) +\d+/(\d+) ", profile_table, re.MULTILINE)
    if not rows:
        raise ValueError("it lists no profile")
    return {
        name: Profile(int(profile_id), int(max_count), *starts_and_sizes[int(profile_id)])
        for name, profile_id, max_count in rows
    }


def parse_placements(text: str) -> list[Placement]:
    """Parse one GPU's `mig -lgi`."""
    rows = re.findall(r"^\| +\d+ +MIG (\S+) +(\d+) +\d+ +(\d+):\d+ ", text, re.MULTILINE)
    if not rows and not EMPTY_LIST_MESSAGE.search(text):
        raise ValueError("it lists no instance")
    placements = (Placement(name, int(profile_id), int(start)) for name, profile_id, start in rows)
    return sorted(placements, key=lambda placement: placement.start)


def read_mig_modes(host: Host) -> dict[str, MigMode]:
    return {
        uuid: MigMode(MIG_MODES.get(row["mig.mode.current"]), MIG_MODES.get(row["mig.mode.pending"]))
        for uuid, row in _query_gpus(host, "mig.mode.current,mig.mode.pending").items()
    }


def read_compute_modes(host: Host) -> dict[str, str]:
    """Return the modes by UUID, spelled as `set_compute_mode` takes them."""
    return {uuid: row["compute_mode"].upper() for uuid, row in _query_gpus(host, "compute_mode").items()}


def list_persistent_gpus(host: Host) -> list[str]:
    """Return the UUIDs of the GPUs that are in persistence mode."""
    return [uuid for uuid, row in _query_gpus(host, "persistence_mode").items() if row["persistence_mode"] == "Enabled"]


def read_nvlink_groups(host: Host) -> dict[int, int]:
    return _run_query(host, smi_parser.parse_nvlink_groups, "topo", "-m")


def read_profiles(host: Host, uuid: str) -> dict[str, Profile] | None:
    """Return the profiles of the GPU `uuid`, or None if the driver reports them only in MIG mode."""
    placement_table = _run_smi(host, "mig", "-i", uuid, "-lgipp").stdout
    if "Profile ID" not in placement_table and not read_mig_modes(host)[uuid].current:
        return None
    return _run_query(host, lambda text: parse_profiles(text, placement_table), "mig", "-i", uuid, "-lgip")


def read_placements(host: Host, uuid: str) -> list[Placement]:
    return _run_query(host, parse_placements, "mig", "-i", uuid, "-lgi")


def list_mig_devices(host: Host) -> dict[str, dict[int, smi_parser.MigDevice]]:
    return _run_query(host, smi_parser.parse_listing, "-L")


def set_compute_mode(host: Host, uuid: str, mode: str) -> None:
    _run_change(host, "-i", uuid, "-c", mode)


def set_persistence_mode(host: Host, uuid: str, *, enabled: bool) -> None:
    _run_change(host, "-i", uuid, "-pm", str(int(enabled)))


def reset_gpus(host: Host, uuids: Iterable[str]) -> None:
    output = host.run(["nvidia-smi", "--gpu-reset", "-i", ",".join(uuids)], RESET_TIMEOUT, EXTRA_TOOL_DIRECTORIES)
    if output.status:
        raise AccelError(f"`nvidia-smi --gpu-reset` failed: {output.summary}")


def set_mig_mode(host: Host, uuid: str, *, enabled: bool) -> str | None:
    """Return nvidia-smi's message if the change is only pending. The message ends in "All done." even then."""
    output = _run_smi(host, "-i", uuid, "-mig", str(int(enabled)))
    mode = read_mig_modes(host)[uuid]
    if mode.pending != enabled:
        raise AccelError(f"nvidia-smi did not {'enable' if enabled else 'disable'} MIG on {uuid}: {output.summary}")
    return None if mode.current == enabled else output.summary


def destroy_instances(host: Host, uuid: str) -> None:
    for option in ("-dci", "-dgi"):
        _run_change(host, "mig", "-i", uuid, option)


def create_instances(host: Host, uuid: str, placements: Iterable[Placement | str]) -> None:
    _run_change(host, "mig", "-i", uuid, "-cgi", ",".join(map(str, placements)), "-C")


def _run_smi(host: Host, *arguments: str) -> CommandOutput:
    return host.run(["nvidia-smi", *arguments], COMMAND_TIMEOUT, EXTRA_TOOL_DIRECTORIES)


def _run_change(host: Host, *arguments: str) -> None:
    output = _run_smi(host, *arguments)
    if output.status and not EMPTY_LIST_MESSAGE.search(output.summary):
        raise AccelError(f"`nvidia-smi {' '.join(arguments)}` failed: {output.summary}")


def _run_query(host: Host, parse: Callable[[str], T], *arguments: str) -> T:
    output = _run_smi(host, *arguments)
    try:
        return parse(output.stdout)
    except (ValueError, LookupError) as error:
        raise AccelError(f"`nvidia-smi {' '.join(arguments)}` printed unparsable output: {output.summary}") from error


def _query_gpus(host: Host, fields: str) -> dict[str, dict[str, str]]:
    rows = _run_query(host, smi_parser.parse_query, f"--query-gpu=pci.bus_id,uuid,{fields}", "--format=csv")
    return {row["uuid"]: row for row in rows.values()}
