"""Parsers for nvidia-smi."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree import ElementTree as ET

from ..._system import pci
from ..._text import parse_mebibytes, parse_serial
from . import health
from .checks import ecc, recovery, throttling
from .checks.access import ERROR_KEY, FATAL_ERRORS, READ_ERRORS
from .checks.values import UNSUPPORTED_VALUES
from .health import Health

Rows = dict[str, dict[str, str]]
"""A query's values, by PCI address and field."""

MIG_MODES = {"Enabled": True, "Disabled": False}
GPU_BOUNDARY = re.compile(r"(?<=</gpu>)(?=[^<\n]*\n[^<]*<gpu id=)")
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
HANDLE_ERROR = re.compile(
    r"Unable to determine the device handle for GPU ?(?:\d+: )?([0-9a-f]+:[0-9a-f]+:[0-9a-f]+\.\d): (\w+(?: \w+)*?)"
    r"(?= Unable|[^\w ]|$)",
    re.IGNORECASE,
)
HEALTH_PATHS = {
    "memory.total": "fb_memory_usage/total",
    "pstate": "performance_state",
    recovery.RECOVERY_ACTION: "gpu_recovery_action",
    recovery.RESET_REQUIRED: "gpu_reset_status/reset_required",
    recovery.DRAIN_RECOMMENDED: "gpu_reset_status/drain_and_reset_recommended",
    "remapped_rows.failure": "remapped_rows/remapped_row_failure",
    "remapped_rows.pending": "remapped_rows/remapped_row_pending",
    "retired_pages.pending": "retired_pages/pending_retirement",
    ecc.SRAM_THRESHOLD: "ecc_errors/aggregate/sram_threshold_exceeded",
    **{name: f"ecc_errors/{name}" for name in ("channel_repair_pending", "tpc_repair_pending", "unrepairable_memory")},
    **{
        f"clocks_{kind}_reasons.{reason}": f"clocks_{kind}_reasons/clocks_{kind}_reason_{reason}"
        for kind in throttling.FIELD_KINDS
        for reason in throttling.FAULTS_BY_REASON
    },
    "fabric.state": "fabric/state",
    "fabric.status": "fabric/status",
    **{
        f"fabric.health.{name}": f"fabric/health/{name}"
        for name in (
            "summary",
            "bandwidth",
            "route_recovery_in_progress",
            "route_unhealthy",
            "access_timeout_recovery",
            "incorrect_configuration",
        )
    },
}
"""The XML path for each value that `evaluate_health` reads."""
NO_CLUSTER = "00000000-0000-0000-0000-000000000000"
OLD_RETIREMENT_PATH = "retired_pages/pending_blacklist"
INSTANCE_ATTRIBUTES = {
    "multiprocessors": "multiprocessor_count",
    "engines.copy": "copy_engine_count",
    "engines.decoder": "decoder_count",
    "engines.encoder": "encoder_count",
    "engines.jpeg": "jpg_count",
    "engines.ofa": "ofa_count",
}


class MigInstance(NamedTuple):
    gpu_instance: int
    compute_instance: int
    memory_mib: int | None
    attributes: dict[str, str | None]


class MigDevice(NamedTuple):
    profile: str
    uuid: str


@dataclass
class Gpu(Health):
    uuid: str | None
    serial: str | None
    model: str | None
    minor: int | None
    memory_mib: int | None
    mig: bool | None
    """None if the GPU does not support MIG."""
    clique: str | None
    unified_memory: bool = False
    """It has no memory of its own, and uses the system's, as a GB10 does."""
    license_status: str | None = None
    """Of a vGPU guest, without the expiry time."""
    instances: dict[int, MigInstance] = field(default_factory=dict)


class Report(NamedTuple):
    driver_version: str | None
    cuda_version: str | None
    gpus: dict[str, Gpu]
    """By PCI address."""


def parse_document(text: str) -> ET.Element:
    """Parse `nvidia-smi -q -x`. Error messages about a lost GPU may surround the document."""
    document = re.search(r"<nvidia_smi_log>.*</nvidia_smi_log>", text, re.DOTALL)
    if not document:
        raise ValueError("it contains no complete XML report")
    sections = map(_remove_processes, GPU_BOUNDARY.split(document[0]))
    try:
        return ET.fromstring(CONTROL_CHARACTERS.sub("", "".join(sections)))
    except ET.ParseError as error:
        raise ValueError(error) from error


def _remove_processes(gpu_section: str) -> str:
    """Remove the process list: a workload controls its name, and nvidia-smi copies bytes that are not valid XML."""
    before, _start_tag, rest = gpu_section.partition("<processes>")
    return before + rest.rpartition("</processes>")[2]


def get_gpu_elements(root: ET.Element) -> dict[str, ET.Element]:
    """Return the elements by PCI address. If a process name imitates one, the real one has more children."""
    elements: dict[str, ET.Element] = {}
    for gpu in root.iterfind("gpu"):
        address = pci.normalize_address(gpu.get("id")) or ""
        elements[address] = max(elements.get(address, gpu), gpu, key=len)
    return elements


def parse_report(text: str) -> Report:
    root = parse_document(text)
    gpus = {address: _parse_gpu(gpu) for address, gpu in get_gpu_elements(root).items()}
    return Report(
        _get_version(root, "kmd_version", "driver_version"),
        _get_version(root, "cuda_umd_version", "cuda_version"),
        gpus,
    )


def _get_version(root: ET.Element, *tags: str) -> str | None:
    """Read the first of `tags` with a version. From driver 610, a deprecation notice follows or replaces old ones."""
    matches = (re.match(r"\d+(?:\.\d+)+", _get_text(root, tag) or "") for tag in tags)
    return next((match[0] for match in matches if match), None)


def parse_cuda_version(text: str) -> str:
    """Parse `nvidia-smi --version`, or the header of `-q`. From driver 610 the line has another name."""
    if not (match := re.search(r"^CUDA (?:UMD )?version *: (\d+\.\d+)$", text, re.MULTILINE | re.IGNORECASE)):
        raise ValueError("it names no CUDA version")
    return match[1]


def parse_handle_errors(text: str) -> dict[str, str]:
    """Return the NVML error of each GPU that nvidia-smi could not open, by PCI address."""
    return {address: error for name, error in HANDLE_ERROR.findall(text) if (address := pci.normalize_address(name))}


def build_query_command(*fields: str) -> list[str]:
    return ["nvidia-smi", f"--query-gpu=pci.bus_id,{','.join(fields)}", "--format=csv"]


def parse_query(text: str) -> Rows:
    header, *rows = (list(map(_parse_cell, line.split(","))) for line in text.splitlines() if "," in line)
    if not text.endswith("\n"):
        raise ValueError("it is truncated")
    names = [cell.partition(" [")[0] for cell in header]  # without the unit
    records = [dict(zip(names, row)) for row in rows if len(row) == len(header)]
    by_address = {
        address: record
        for record in records
        if (address := pci.normalize_address(record.get("pci.bus_id") or record["gpu_bus_id"]))
    }
    if not by_address:
        raise ValueError("it lists no GPU")
    return by_address


def _parse_cell(cell: str) -> str:
    """Strip `cell`. Before driver 580, `fabric.state` and `fabric.status` repeat their name: `state  Completed`."""
    return re.sub(r"^(?:state|status) +", "", cell.strip())


def parse_listing(text: str) -> dict[str, dict[int, MigDevice]]:
    """Parse `nvidia-smi -L` into each GPU's UUID, with its MIG devices by index."""
    gpus: dict[str, dict[int, MigDevice]] = {}
    for line in text.splitlines():
        if gpu := re.match(r"GPU \d+: .*\(UUID: (\S+)\)", line):
            gpus[gpu[1]] = {}
        elif mig := re.match(r"\s+MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)", line):
            list(gpus.values())[-1][int(mig[2])] = MigDevice(mig[1], mig[3])
    if not gpus:
        raise ValueError("it lists no GPU")
    return gpus


def parse_nvlink_groups(text: str) -> dict[int, int]:
    """Parse `nvidia-smi topo -m`. Map each GPU index that has an NVLink to the lowest index that it can reach."""
    rows = {int(row[1]): row[2].split("\t") for row in re.finditer(r"^GPU(\d+)\t(.*)", text, re.MULTILINE)}
    if not rows:
        raise ValueError("it contains no matrix")
    groups: dict[int, int] = {}
    for index, cells in rows.items():
        if peers := [peer for peer, cell in zip(rows, cells) if cell.strip().startswith("NV")]:
            joined = {groups.get(member, member) for member in (index, *peers)}
            members = [index, *peers, *(member for member, group in groups.items() if group in joined)]
            groups.update(dict.fromkeys(members, min(joined)))
    return groups


def _get_text(element: ET.Element, path: str) -> str | None:
    text = (element.findtext(path) or "").strip()
    return None if text in (*UNSUPPORTED_VALUES, *FATAL_ERRORS, *READ_ERRORS) else text


def _parse_gpu(element: ET.Element) -> Gpu:
    minor, mig = _get_text(element, "minor_number") or "", _get_text(element, "mig_mode/current_mig")
    state, status, cluster, clique_id = (
        _get_text(element, f"fabric/{name}") for name in ("state", "status", "clusterUuid", "cliqueId")
    )
    memory = _get_text(element, "fb_memory_usage/total")
    license_status = _get_text(element, "vgpu_software_licensed_product/license_status")
    return Gpu(
        **vars(health.evaluate_health(_get_health_values(element))),
        uuid=_get_text(element, "uuid"),
        serial=parse_serial(_get_text(element, "serial")),
        model=_get_text(element, "product_name"),
        minor=int(minor) if minor.isdecimal() else None,
        memory_mib=parse_mebibytes(memory),
        mig=MIG_MODES.get(mig or ""),
        clique=format_clique_id(state, status, cluster, clique_id),
        unified_memory=element.findtext("fb_memory_usage/total") in UNSUPPORTED_VALUES[1:] and mig != "Enabled",
        license_status=license_status and license_status.partition(" (Expiry")[0],
        instances={
            int(child.findtext("index", "")): _parse_instance(child) for child in element.iterfind("mig_devices/*")
        },
    )


def format_clique_id(state: str | None, status: str | None, cluster: str | None, clique_id: str | None) -> str | None:
    is_attached = state == "Completed" and status == "Success" and cluster not in (None, NO_CLUSTER)
    return f"{cluster}.{clique_id}" if is_attached else None


def _parse_instance(element: ET.Element) -> MigInstance:
    return MigInstance(
        int(element.findtext("gpu_instance_id", "")),
        int(element.findtext("compute_instance_id", "")),
        parse_mebibytes(_get_text(element, "fb_memory_usage/total")),
        {name: _get_text(element, f"device_attributes/shared/{tag}") for name, tag in INSTANCE_ATTRIBUTES.items()},
    )


def _get_health_values(gpu: ET.Element) -> dict[str, str]:
    values = {name: (gpu.findtext(path) or "").strip() for name, path in HEALTH_PATHS.items()}
    values[ecc.ECC_FIELDS[0]] = str(count_ecc_errors(gpu, "uncorrectable", "double_bit") or 0)
    values["retired_pages.pending"] = values["retired_pages.pending"] or gpu.findtext(OLD_RETIREMENT_PATH, "")
    # A GPU can fail while the report is written, so the error can start at any field.
    text = "".join(gpu.itertext())
    values[ERROR_KEY] = next((error for error in FATAL_ERRORS if error in text), "")
    return values


def count_ecc_errors(gpu: ET.Element, kind: str, legacy_section: str) -> int | None:
    """Count the errors of `kind` since the last reset, or return None. Older GPUs list them in `legacy_section`."""
    counters = [counter for counter in gpu.iterfind("ecc_errors/volatile/*") if kind in counter.tag.split("_")]
    counters += gpu.iterfind(f"ecc_errors/volatile/{legacy_section}/total")
    counts = [int(text) for counter in counters if (text := (counter.text or "").strip()).isdecimal()]
    return sum(counts) if counts else None
