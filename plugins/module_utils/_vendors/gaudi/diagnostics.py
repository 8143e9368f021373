from __future__ import annotations

from ..._backend.diagnostics import Command, DiagnosticsBackend

BACKEND = DiagnosticsBackend(
    commands=(Command(("hl-smi", "-q")),),
    file_patterns=tuple(
        f"/sys/class/accel/accel*/device/{attribute}" for attribute in ("pci_addr", "module_id", "status", "*_ver")
    ),
)
