from __future__ import annotations

from ..._backend.diagnostics import Command, DiagnosticsBackend

BACKEND = DiagnosticsBackend(
    commands=(Command(("cnmon", "version")), Command(("cnmon", "info"))),
    file_patterns=("/proc/driver/cambricon/mlus/*/information",),
)
