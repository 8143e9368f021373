"""Builds nvidia-smi's report from a CSV query, for a node whose GPUs are all unpartitioned and healthy.

The XML report takes five times as long as a query. The scan falls back to it if any value differs from the healthy
ones, if the driver rejects a field, or if a GPU has facts that only the XML has.
"""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..._text import parse_mebibytes, parse_serial
from . import smi_parser, vgpu_guest
from .paths import EXTRA_TOOL_DIRECTORIES
from .smi_client import SmiClient, evaluate_row
from .smi_fields import FABRIC_HEALTH_BRANCH, FACT_FIELDS, HEALTH_FIELDS, REMAPPED_ROWS, get_branch, select_fields
from .smi_parser import Gpu, Report, Rows

ABSENT_VALUES = ("N/A", "[N/A]", "[Not Supported]")
FIELDS = {**FACT_FIELDS, **HEALTH_FIELDS}
VERSION_OPTION_BRANCH = 550
REMAPPED_ROWS_COMMAND = ("nvidia-smi", f"--query-remapped-rows=gpu_bus_id,{','.join(REMAPPED_ROWS)}", "--format=csv")
VGPU_NAME = re.compile(r"^GRID |-\d+[ABCQ]$")


def query_report(client: SmiClient) -> tuple[Rows, Report | None]:
    """Return the query's rows if they cover every GPU, and the report if the rows are sufficient for one."""
    context = client.context
    version_context = replace(context, problems=[])
    version_arguments = ["--version"] if client.branch >= VERSION_OPTION_BRANCH else ["-q", "-d", "COMPUTE"]
    # No query has the CUDA version. Run concurrently, the two calls take the time of one.
    with ThreadPoolExecutor(1) as pool:
        cuda_version = pool.submit(
            version_context.run_query,
            ["nvidia-smi", *version_arguments],
            smi_parser.parse_cuda_version,
            extra_search_paths=EXTRA_TOOL_DIRECTORIES,
            optional=True,
        )
        rows = client.query_fields(*select_fields(FIELDS, client.branch))
    if not context.timed_out:  # a hung tool is reported once
        context.problems += version_context.problems
    if not rows or any(function.address not in rows for function in context.functions):
        return {}, None
    if context.timed_out or any(vgpu_guest.is_guest(context.host, function) for function in context.functions):
        return rows, None
    # Before driver 570, row remapping has a separate query.
    if any(map(_lacks_remapped_rows, rows.values())):
        remapped_rows = client.run_optional_query(REMAPPED_ROWS_COMMAND, smi_parser.parse_query) or {}
        rows = {address: {**row, **remapped_rows.get(address, {})} for address, row in rows.items()}
    return rows, build_report(rows, cuda_version.result())


def build_report(rows: Rows, cuda_version: str | None) -> Report | None:
    if (
        not cuda_version
        or not all(map(_has_healthy_values, rows.values()))
        or any(map(_has_xml_only_facts, rows.values()))
    ):
        return None
    driver_version = next(iter(rows.values()))["driver_version"]
    return Report(driver_version, cuda_version, {address: _parse_gpu(row) for address, row in rows.items()})


def _has_healthy_values(row: dict[str, str]) -> bool:
    required = select_fields(FIELDS, get_branch(row.get("driver_version")))
    return all(name in row for name in required) and all(
        row[name] in ABSENT_VALUES or re.fullmatch(field.healthy_pattern, row[name])
        for name, field in FIELDS.items()
        if name in row
    )


def _lacks_remapped_rows(row: dict[str, str]) -> bool:
    """Check `row` for the remapping fields. A GPU with ECC memory retires pages or, from Ampere, remaps rows."""
    has_ecc = row.get("ecc.errors.uncorrected.volatile.dram") not in ABSENT_VALUES
    return has_ecc and row.get("retired_pages.pending") in ABSENT_VALUES and REMAPPED_ROWS[0] not in row


def _has_xml_only_facts(row: dict[str, str]) -> bool:
    """Check for a vGPU's license and, before driver 580, for the fabric health and clique of multi-node NVLink."""
    has_fabric_details = get_branch(row["driver_version"]) >= FABRIC_HEALTH_BRANCH or "GH200" in row["name"]
    lacks_fabric_details = row.get("fabric.state") == "Completed" and "fabric.cliqueId" not in row
    return (
        bool(VGPU_NAME.search(row["name"]))
        or _lacks_remapped_rows(row)
        or (has_fabric_details and lacks_fabric_details)
    )


def _parse_gpu(row: dict[str, str]) -> Gpu:
    reported = {name: value for name, value in row.items() if value not in ABSENT_VALUES}
    state, status, cluster, clique_id = (
        reported.get(f"fabric.{name}") for name in ("state", "status", "clusterUuid", "cliqueId")
    )
    return Gpu(
        **vars(evaluate_row(row)),
        uuid=reported.get("uuid"),
        serial=parse_serial(row["serial"]),
        model=reported.get("name"),
        minor=None,
        memory_mib=parse_mebibytes(row["memory.total"]),
        mig=smi_parser.MIG_MODES.get(row["mig.mode.current"]),
        clique=smi_parser.format_clique_id(state, status, cluster, clique_id),
        unified_memory="memory.total" not in reported,
    )
