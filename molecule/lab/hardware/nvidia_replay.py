"""An nvidia-smi that replays a real machine's output: a transcript of many commands, or an XML report.

No capture has every command, so the missing ones are converted from the captured values: a transcript's `-q` text
becomes XML, and an XML report answers queries.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path
from xml.etree import ElementTree as ET

from .model import ToolError

SECTION = re.compile(r"^# \$ (.*?) *\n#{80}\n(.*?)(?=^#{80}$|\Z)", re.MULTILINE | re.DOTALL)
EXIT_CODE = re.compile(r"\n# \(exit code: (\d+)\)\n*")
XML_TAGS = {
    "mig_mode/current": "current_mig",
    "mig_mode/pending": "pending_mig",
    "gpu/serial_number": "serial",
    "gpu/gpu_uuid": "uuid",
    "gpu/mig_device": "mig_devices",
    "mig_devices/shared_fb_memory_usage": "fb_memory_usage",
    "fabric/cliqueid": "cliqueId",
    "fabric/clusteruuid": "clusterUuid",
    "remapped_rows/pending": "remapped_row_pending",
    "remapped_rows/remapping_failure_occurred": "remapped_row_failure",
    "retired_pages/pending_page_blacklist": "pending_retirement",
}
"""By the parent's tag and the text's key in snake case, where the XML tag is not that key."""
QUERY_PATHS = {
    "uuid": "uuid",
    "serial": "serial",
    "name": "product_name",
    "pstate": "performance_state",
    "memory.total": "fb_memory_usage/total",
    "mig.mode.current": "mig_mode/current_mig",
    "mig.mode.pending": "mig_mode/pending_mig",
    "compute_mode": "compute_mode",
    "gpu_recovery_action": "gpu_recovery_action",
    "ecc.errors.uncorrected.volatile.total": "ecc_errors/volatile/dram_uncorrectable",
    "ecc.errors.uncorrected.volatile.dram": "ecc_errors/volatile/dram_uncorrectable",
    "ecc.errors.uncorrected.volatile.sram": "ecc_errors/volatile/sram_uncorrectable_secded",
    "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded": "ecc_errors/aggregate/sram_threshold_exceeded",
    "retired_pages.pending": "retired_pages/pending_retirement",
    "remapped_rows.pending": "remapped_rows/remapped_row_pending",
    "remapped_rows.failure": "remapped_rows/remapped_row_failure",
}
COMPUTE_CAPABILITIES = {"NVIDIA H100 80GB HBM3": "9.0", "NVIDIA B200": "10.0", "NVIDIA GB200": "10.0"}
"""The XML has none. These are the transcripts' values for the same chips."""


def parse_transcript(text: str) -> dict[str, str]:
    """Return the output of each command in `text`. Of a command that appears twice, keep the first, idle run."""
    return {command: output.rstrip("\n") + "\n" for command, output in reversed(SECTION.findall(text))}


def convert_text_report(text: str) -> ET.Element:
    """Convert `text`, the output of `nvidia-smi -q`, to the XML of `-q -x`."""
    root = ET.Element("nvidia_smi_log")
    parents = [(-1, root)]
    for line in text.splitlines():
        if not line.strip() or line.startswith("="):
            continue
        indent = len(line) - len(line.lstrip())
        key, _separator, value = (part.strip() for part in line.partition(" : "))
        parents = [entry for entry in parents if entry[0] < indent]
        parent = parents[-1][1]
        if key.startswith("GPU 0000"):
            element = ET.SubElement(parent, "gpu", id=key.removeprefix("GPU "))
        else:
            tag = re.sub(r"\W+", "_", key.lower()).strip("_")
            if parent.tag.endswith("_reasons") or "_reason_" in parent.tag:  # nested in the text, flat in the XML
                parent = next(ancestor for _indent, ancestor in parents if ancestor.tag.endswith("_reasons"))
                tag = f"{parent.tag[:-1]}_{tag}"
            element = ET.SubElement(parent, XML_TAGS.get(f"{parent.tag}/{tag}", tag))
            element.text = value
        element.tail = "\n"
        parents.append((indent, element))
    for gpu in root.iterfind("gpu"):
        _group_mig_devices(gpu)
    return root


def _group_mig_devices(gpu: ET.Element) -> None:
    """Collect the MIG devices of `gpu`, which have one heading each in the text, into one XML list."""
    devices = [element for element in gpu.findall("mig_devices") if len(element)]
    container = ET.SubElement(gpu, "mig_devices")
    for device in devices:
        gpu.remove(device)
        device.tag = "mig_device"
        container.append(device)


class Capture:
    def __init__(self, path: Path) -> None:
        text = path.read_text()
        if path.suffix == ".xml":
            self.outputs = {"nvidia-smi -q -x": text}
            self.report = ET.fromstring(text)
        else:
            self.outputs = parse_transcript(text)
            self.report = convert_text_report(self.outputs["nvidia-smi -q"])
            self.outputs["nvidia-smi -q -x"] = ET.tostring(self.report, encoding="unicode") + "\n"
            self.outputs["nvidia-smi -q -d COMPUTE"] = self.outputs["nvidia-smi -q"].partition("\nGPU 0000")[0] + "\n"

    @property
    def driver_version(self) -> str:
        return self.report.findtext("driver_version", "").split()[0]

    def get_query_rows(self) -> list[dict[str, str]]:
        """Return the values of each GPU by column heading."""
        for command, output in self.outputs.items():
            if command.startswith("nvidia-smi --query-gpu="):
                headings, *rows = (line.split(", ") for line in output.splitlines())
                return [{heading: row[index] for index, heading in enumerate(headings)} for row in rows]
        return [self._convert_gpu(index, gpu) for index, gpu in enumerate(self.report.iterfind("gpu"))]

    def _convert_gpu(self, index: int, gpu: ET.Element) -> dict[str, str]:
        row = {field: gpu.findtext(path) for field, path in QUERY_PATHS.items()}
        row["memory.total [MiB]"] = row.pop("memory.total")
        row |= {f"fabric.{field.tag}": field.text for field in gpu.iterfind("fabric/*") if not len(field)}
        row |= {f"fabric.health.{field.tag}": field.text for field in gpu.iterfind("fabric/health/*")}
        for reason in gpu.iterfind("clocks_event_reasons/*"):
            row[reason.tag.replace("_reason_", "_reasons.")] = reason.text
        row |= {"index": str(index), "pci.bus_id": gpu.get("id"), "driver_version": self.driver_version}
        row["compute_cap"] = COMPUTE_CAPABILITIES.get(gpu.findtext("product_name", ""))
        return {field: value for field, value in row.items() if value is not None}

    def run_command(self, arguments: list[str]) -> str:
        if len(arguments) == 2 and arguments[0].startswith("--query-gpu=") and arguments[1] == "--format=csv":
            return self._run_query(arguments[0].removeprefix("--query-gpu=").split(","))
        output = self.outputs.get(" ".join(["nvidia-smi", *arguments]))
        if output is None:
            raise ToolError(f"the capture has no output for the arguments {arguments}", 2)
        if exit_code := EXIT_CODE.search(output):
            raise ToolError(output[: exit_code.start()], int(exit_code[1]))
        return output

    def _run_query(self, fields: list[str]) -> str:
        rows = self.get_query_rows()
        headings = {heading.partition(" [")[0]: heading for heading in rows[0]}
        if unknown := [field for field in fields if field not in headings]:
            raise ToolError(f'Field "{unknown[0]}" is not a valid field to query.\n', 2)
        columns = [headings[field] for field in fields]
        return "".join(", ".join(line) + "\n" for line in (columns, *([row[name] for name in columns] for row in rows)))


def main(capture_path: str, arguments: list[str]) -> int:
    try:
        sys.stdout.write(Capture(Path(capture_path)).run_command(arguments))
    except ToolError as error:
        print(error)
        return error.status
    return 0
