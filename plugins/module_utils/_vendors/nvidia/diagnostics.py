from __future__ import annotations

from ..._backend.diagnostics import Command, DiagnosticsBackend
from .paths import EXTRA_TOOL_DIRECTORIES
from .spec import PARTITION_LAYOUT_PATH

SMI_QUERIES = (("-q",), ("-q", "-x"), ("topo", "-m"), ("nvlink", "-s"), ("nvlink", "-e"))
# Even in safe mode the script uses mst to load a driver, and to find NVLink switches whose flash log it then erases.
BUG_REPORT = Command(
    ("nvidia-bug-report.sh", "--safe-mode"),
    EXTRA_TOOL_DIRECTORIES,
    timeout=240,
    writes_files=True,
    masked_tools=("mst",),
)

BACKEND = DiagnosticsBackend(
    commands=(*(Command(("nvidia-smi", *query), EXTRA_TOOL_DIRECTORIES) for query in SMI_QUERIES), BUG_REPORT),
    file_patterns=(
        PARTITION_LAYOUT_PATH,
        "/var/log/fabricmanager.log",
        "/proc/driver/nvidia/version",
        "/proc/driver/nvidia/params",
        "/proc/driver/nvidia/gpus/*/information",
    ),
)
