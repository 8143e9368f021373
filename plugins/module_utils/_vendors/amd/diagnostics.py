from __future__ import annotations

from ..._backend.diagnostics import Command, DiagnosticsBackend

EXTRA_TOOL_DIRECTORIES = ("/opt/rocm/bin",)
# A plain `metric` includes the XGMI errors since the last read, and so resets them. So does the attribute xgmi_error.
SMI_QUERIES = (
    ("version",),
    ("static",),
    ("firmware",),
    ("bad-pages",),
    ("metric", "--ecc", "--ecc-blocks", "--pcie", "--temperature", "--power"),
    ("topology",),
)
ERROR_RECORDS = Command(
    ("amd-smi", "ras", "--cper", "--severity", "all", "--folder", "."), EXTRA_TOOL_DIRECTORIES, writes_files=True
)

BACKEND = DiagnosticsBackend(
    commands=(*(Command(("amd-smi", *query), EXTRA_TOOL_DIRECTORIES) for query in SMI_QUERIES), ERROR_RECORDS),
    file_patterns=("/sys/class/kfd/kfd/topology/nodes/*/properties",),
    card_attributes=(
        "product_name",
        "product_number",
        "serial_number",
        "unique_id",
        "vbios_version",
        "fw_version/*",
        "pcie_replay_count",
        "ras/*_err_count",
        "ras/gpu_vram_bad_pages",
    ),
)
