from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._backend.diagnostics import Command, DiagnosticsBackend
from ..._model.facts import DeviceFacts
from .paths import DRIVER_DIRECTORY, EXTRA_TOOL_DIRECTORIES

SMI_QUERIES = (("info",), ("info", "-m"), ("info", "-t", "topo"))
PORT_QUERIES = ("-link", "-link_stat", "-net_health", "-optical")


class AscendDiagnostics(DiagnosticsBackend):
    def list_device_commands(self, devices: Sequence[DeviceFacts]) -> list[Command]:
        queries = dict.fromkeys(query for device in devices for query in _iterate_chip_queries(device))
        return [Command(query, EXTRA_TOOL_DIRECTORIES) for query in queries]


def _iterate_chip_queries(device: DeviceFacts) -> Iterator[tuple[str, ...]]:
    details = device["details"]
    if "npu" in details:
        card = ("-i", str(details["npu"]))
        yield ("npu-smi", "info", "-t", "board", *card)
        for subject in ("health", "ecc"):
            yield ("npu-smi", "info", "-t", subject, *card, "-c", str(details["chip"]))
    if details.get("hbm"):  # only training chips have a RoCE port
        for query in PORT_QUERIES:
            yield ("hccn_tool", "-i", str(details["physical_id"]), query, "-g")


BACKEND = AscendDiagnostics(
    commands=tuple(Command(("npu-smi", *query), EXTRA_TOOL_DIRECTORIES) for query in SMI_QUERIES),
    file_patterns=(f"{DRIVER_DIRECTORY}/version.info", "/etc/ascend_install.info"),
)
