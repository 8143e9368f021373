from __future__ import annotations

from collections.abc import Sequence

from ..._backend.diagnostics import Command, DiagnosticsBackend
from ..._model.facts import DeviceFacts

SMI_QUERIES = (("discovery",), ("health", "-l"), ("topology", "-m"))


class IntelDiagnostics(DiagnosticsBackend):
    def list_device_commands(self, devices: Sequence[DeviceFacts]) -> list[Command]:
        return [Command(("xpu-smi", "discovery", "-d", device["pci"])) for device in devices if device["pci"]]


BACKEND = IntelDiagnostics(
    commands=tuple(Command(("xpu-smi", *query)) for query in SMI_QUERIES),
    card_attributes=("survivability_mode", "drm/card*/gt/gt*/throttle_reason_*"),
)
