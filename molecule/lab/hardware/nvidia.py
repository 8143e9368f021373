"""NVIDIA GPUs, MIG and nvidia-smi."""

from __future__ import annotations

import platform
from xml.etree import ElementTree as ET

from . import nvidia_mig
from .model import Card, DeviceNode, Library, Link, Model, Simulation, Tool, ToolError, Tree, UnknownArgumentsError

DRIVER = "580.178.04"
LIBRARY_DIRECTORY = f"/usr/lib/{platform.machine()}-linux-gnu"
UVM_MAJOR = 126
CAPS_MAJOR = 127
COMPUTE = {"H100": ("9.0", "Hopper"), "A100": ("8.0", "Ampere"), "T4": ("7.5", "Turing"), "V100": ("7.0", "Volta")}
COMPUTE |= {"B200": ("10.0", "Blackwell")}
FABRIC_HEALTH = (
    "summary",
    "bandwidth",
    "route_recovery_in_progress",
    "route_unhealthy",
    "access_timeout_recovery",
    "incorrect_configuration",
)
COMPUTE_MODES = {"DEFAULT": "Default", "EXCLUSIVE_PROCESS": "Exclusive_Process", "PROHIBITED": "Prohibited"}
NVLINK_COUNTS = {"H100": 18, "B200": 18, "A100": 12, "V100": 6}
THROTTLE_REASONS = ("hw_thermal_slowdown", "sw_thermal_slowdown", "hw_power_brake_slowdown")
ECC_FAULTS = ("sick", "ecc-uncorrectable", "ecc-contained")
RESET_FAULTS = ("sick", "ecc-uncorrectable", "recovery-required")
SRAM_THRESHOLD = "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded"
JOINED_FABRIC = {"fabric.state": "Completed", "fabric.status": "Success"}
FAULT_FIELDS = {
    "ecc-threshold": {SRAM_THRESHOLD: "Yes"},
    "row-remap-pending": {"remapped_rows.pending": "Yes"},
    "row-remap-failed": {"remapped_rows.failure": "Yes"},
    "page-retirement-pending": {"retired_pages.pending": "Yes"},
    "fabric-not-ready": {"fabric.state": "In Progress"},
    "fabric-unhealthy": {**JOINED_FABRIC, "fabric.health.summary": "Unhealthy"},
    "fabric-degraded": {**JOINED_FABRIC, "fabric.health.bandwidth": "Degraded"},
}
"""The query fields that each fault changes, if the driver's branch has them."""
THROTTLE_FAULTS = {"thermal-slowdown": "hw_thermal_slowdown", "power-brake": "hw_power_brake_slowdown"}
CUDA_FAULTS = ("bit-flip", "miscalculation", "slow", "peer-corruption", "no-execution", "cuda-error", "cuda-hang")
"""Only the stub in cuda_stub.c shows these."""
XML_PATHS = {
    SRAM_THRESHOLD: "ecc_errors/aggregate/sram_threshold_exceeded",
    "remapped_rows.pending": "remapped_rows/remapped_row_pending",
    "remapped_rows.failure": "remapped_rows/remapped_row_failure",
    "retired_pages.pending": "retired_pages/pending_retirement",
}
"""For the fields whose XML path is not their name."""


def build_library_files(*, version: str = DRIVER) -> Tree:
    tree: Tree = {}
    for name in ("libcuda", "libnvidia-ml", "libnvidia-ptxjitcompiler"):
        tree[f"{LIBRARY_DIRECTORY}/{name}.so.{version}"] = Library(f"{name}.so.1", version)
        tree[f"{LIBRARY_DIRECTORY}/{name}.so.1"] = Link(f"{name}.so.{version}")
    tree[f"{LIBRARY_DIRECTORY}/libnvidia-gpucomp.so.{version}"] = Library(f"libnvidia-gpucomp.so.{version}")
    return tree


def get_loaded_version(cards: list[Card]) -> str:
    return (cards[0].driver_version if cards else "") or DRIVER


def get_branch(card: Card) -> int:
    return int(get_loaded_version([card]).partition(".")[0])


def get_bus_id(card: Card) -> str:
    return f"0000{card.address.upper()}"


class Nvidia(Simulation):
    pci_vendor = 0x10DE
    pci_driver = "nvidia"
    modules = ("nvidia", "nvidia_uvm")
    models = {
        "H100": Model(0x2330, "NVIDIA H100 80GB HBM3", 81559, 0x030200),
        "A100": Model(0x20B0, "NVIDIA A100-SXM4-40GB", 40960, 0x030200),
        "T4": Model(0x1EB8, "Tesla T4", 15360, 0x030200),
        "V100": Model(0x1DB1, "Tesla V100-SXM2-16GB", 16384, 0x030200),
        "B200": Model(0x2901, "NVIDIA B200", 183359, 0x030200),
    }
    faults = (
        "ecc-uncorrectable",
        "ecc-contained",
        "recovery-required",
        "nvlink-down",
        *FAULT_FIELDS,
        *THROTTLE_FAULTS,
        *CUDA_FAULTS,
    )

    def build_installed_files(self) -> Tree:
        return {"/usr/bin/nvidia-smi": Tool("nvidia"), **build_library_files()}

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        # The driver does not make the nvidia-uvm nodes: whoever first needs them does.
        tree: Tree = {
            "/dev/nvidiactl": DeviceNode(195, 255),
            "/sys/module/nvidia/version": f"{get_loaded_version(cards)}\n",
            "/proc/driver/nvidia/version": (
                f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {get_loaded_version(cards)}  Release Build  "
                "(builder@host)  \n"
            ),
        }
        capabilities = ["config 1", "monitor 2"]
        for card in cards:
            identity = {"name": self.models[card.model].name, "uuid": f"GPU-{card.get_uuid()}", **card.state}
            tree[f"/dev/nvidia{card.number}"] = DeviceNode(195, card.number)
            tree[f"/proc/driver/nvidia/gpus/{card.address}/information"] = (
                f"Model: \t\t {identity['name']}\nIRQ:   \t\t 41\nGPU UUID: \t {identity['uuid']}\n"
                f"Bus Type: \t PCIe\nBus Location: \t {card.address}\nDevice Minor: \t {card.number}\n"
                "GPU Excluded:\t No\n"
            )
            if card.fault in CUDA_FAULTS:
                mig_ids = (f"MIG-{card.get_uuid(f'{mig.id}{mig.name}')}" for mig in nvidia_mig.list_devices(card))
                tree.update({f"/var/lib/lab/cuda/{name}": card.fault or "" for name in (identity["uuid"], *mig_ids)})
            for instance in card.state.get("gpu_instances") or [mig.id for mig in nvidia_mig.list_instances(card)]:
                first = 3 + card.number * 135 + instance * 9
                for minor, path in enumerate((f"gi{instance}", f"gi{instance}/ci0"), first):
                    capabilities.append(f"gpu{card.number}/{path}/access {minor}")
                    tree[f"/dev/nvidia-caps/nvidia-cap{minor}"] = DeviceNode(CAPS_MAJOR, minor, 0o444)
        tree["/proc/driver/nvidia-caps/mig-minors"] = "\n".join(capabilities) + "\n"
        return tree

    def reset_volatile_state(self, card: Card) -> None:
        card.state.pop("compute_mode", None)
        nvidia_mig.reset_volatile_state(card)

    def run_tool(self, arguments: list[str], cards: list[Card]) -> str:
        if arguments == ["-q", "-x"]:
            return (
                '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">\n<nvidia_smi_log>\n'
                f"\t<driver_version>{get_loaded_version(cards)}</driver_version>\n\t<cuda_version>13.0</cuda_version>\n"
                f"\t<attached_gpus>{len(cards)}</attached_gpus>\n"
                f"{''.join(map(self._render_gpu_xml, cards))}</nvidia_smi_log>\n"
            )
        if len(arguments) == 2 and arguments[0].startswith("--query-gpu=") and arguments[1] == "--format=csv":
            return _run_query(arguments[0].removeprefix("--query-gpu=").split(","), cards)
        if arguments == ["--version"] and get_branch(cards[0]) < 550:
            raise ToolError("ERROR: Option --version is not recognized. Please run 'nvidia-smi -h'.\n", 255)
        if arguments == ["--version"]:
            version = get_loaded_version(cards)
            return (
                f"NVIDIA-SMI version  : {version}\nNVML version        : {'.'.join(version.split('.')[:2])}\n"
                f"DRIVER version      : {version}\nCUDA Version        : 13.0\n"
            )
        if arguments == ["topo", "-m"]:
            return _render_topology(cards)
        if arguments == ["nvlink", "-s"]:
            return "".join(self._render_nvlinks(index, card) for index, card in enumerate(cards)) or "\n"
        if arguments == ["-L"]:
            return "".join(self._render_listing(index, card) for index, card in enumerate(cards))
        if arguments[:2] == ["mig", "-i"] and len(arguments) > 3:
            card = _find_card(cards, arguments[2])
            return nvidia_mig.run_mig_command(card, cards.index(card), arguments[3:])
        if arguments[:2] == ["--gpu-reset", "-i"] and len(arguments) == 3:
            return _reset_gpus([_find_card(cards, name) for name in arguments[2].split(",")], cards)
        if len(arguments) == 4 and arguments[0] == "-i":
            return _set_option(_find_card(cards, arguments[1]), *arguments[2:])
        raise UnknownArgumentsError

    def _render_listing(self, index: int, card: Card) -> str:
        return f"GPU {index}: {self.models[card.model].name} (UUID: GPU-{card.get_uuid()})\n" + "".join(
            f"  MIG {mig.name:<11} Device {number:>2}: (UUID: MIG-{card.get_uuid(f'{mig.id}{mig.name}')})\n"
            for number, mig in enumerate(nvidia_mig.list_devices(card))
        )

    def _render_nvlinks(self, index: int, card: Card) -> str:
        if card.model not in NVLINK_COUNTS:
            return ""
        heading = self._render_listing(index, card).splitlines(keepends=True)[0]
        if nvidia_mig.get_modes(card)[0] == "Enabled":
            return f"{heading}Nvlink queries are not supported for Devices in MIG mode\n"
        return heading + "".join(
            f"\t Link {link}: {'<inactive>' if card.fault == 'nvlink-down' and link == 3 else '26.562 GB/s'}\n"
            for link in range(NVLINK_COUNTS[card.model])
        )

    def _render_gpu_xml(self, card: Card) -> str:
        model = self.models[card.model]
        mig, pending = nvidia_mig.get_modes(card)
        use, used = "N/A" if mig == "Enabled" else f"{40 + card.number} %", 1000 + card.number
        slices = "".join(
            _render_mig_device_xml(index, instance) for index, instance in enumerate(nvidia_mig.list_devices(card))
        )
        return f"""\
	<gpu id="{get_bus_id(card)}">
		<product_name>{model.name}</product_name>
		<product_architecture>{COMPUTE[card.model][1]}</product_architecture>
		<mig_mode><current_mig>{mig}</current_mig><pending_mig>{pending}</pending_mig></mig_mode>
		<mig_devices>{slices or "None"}</mig_devices>
		<serial>{card.serial}</serial>
		<uuid>GPU-{card.get_uuid()}</uuid>
		<minor_number>{card.number}</minor_number>
		{_render_recovery_xml(card)}
		{_render_fault_xml(card)}
		<fb_memory_usage>
			<total>{model.memory_mib} MiB</total><used>{used} MiB</used><free>{model.memory_mib - used} MiB</free>
		</fb_memory_usage>
		<utilization><gpu_util>{use}</gpu_util></utilization>
		<temperature><gpu_temp>{50 + card.number} C</gpu_temp><memory_temp>N/A</memory_temp></temperature>
		<gpu_power_readings><average_power_draw>71.21 W</average_power_draw></gpu_power_readings>
		<ecc_errors>
			<volatile><dram_uncorrectable>{int(card.fault in ECC_FAULTS)}</dram_uncorrectable></volatile>
		</ecc_errors>
	</gpu>
"""


def _render_recovery_xml(card: Card) -> str:
    values = _get_branch_fields(card)
    if action := values.get("gpu_recovery_action"):
        return f"<gpu_recovery_action>{action}</gpu_recovery_action>"
    if required := values.get("reset_status.reset_required"):
        return f"<gpu_reset_status><reset_required>{required}</reset_required></gpu_reset_status>"
    return ""


def _render_fault_xml(card: Card) -> str:
    fields, kind = FAULT_FIELDS.get(card.fault or "", {}), _get_reason_kind(card)
    values = {XML_PATHS.get(field, field.replace(".", "/")): value for field, value in fields.items()}
    if reason := THROTTLE_FAULTS.get(card.fault or ""):
        values[f"clocks_{kind}_reasons/clocks_{kind}_reason_{reason}"] = "Active"
    root = ET.Element("gpu")
    for path, value in values.items():
        element = root
        for tag in path.split("/"):
            child = element.find(tag)
            element = ET.SubElement(element, tag) if child is None else child
        element.text = value
    return "".join(ET.tostring(child, encoding="unicode") for child in root)


def _get_reason_kind(card: Card) -> str:
    return "event" if get_branch(card) >= 535 else "throttle"


def _get_branch_fields(card: Card) -> dict[str, str]:
    """Return the query fields that depend on the driver branch. The fault `sick` is an uncontained ECC error."""
    branch, needs_reset = get_branch(card), card.fault in RESET_FAULTS
    values = {
        f"clocks_{_get_reason_kind(card)}_reasons.{reason}": (
            "Active" if THROTTLE_FAULTS.get(card.fault or "") == reason else "Not Active"
        )
        for reason in THROTTLE_REASONS
    }
    if branch >= 510:
        values["compute_cap"] = COMPUTE[card.model][0]
    if 535 <= branch < 570:
        values["reset_status.reset_required"] = "Yes" if needs_reset else "No"
        values["reset_status.drain_and_reset_recommended"] = "[N/A]"
    if 525 <= branch < 580:
        values |= {"fabric.state": "state  N/A", "fabric.status": "status N/A"}
    if branch >= 570:
        values["gpu_recovery_action"] = "Reset" if needs_reset else "None"
        values |= dict.fromkeys(("remapped_rows.failure", "remapped_rows.pending"), "[N/A]")
        values[SRAM_THRESHOLD] = "No"
    if branch >= 580:
        names = ("state", "status", "cliqueId", "clusterUuid", *(f"health.{name}" for name in FABRIC_HEALTH))
        values |= {f"fabric.{name}": "N/A" for name in names}
    return values


def _find_card(cards: list[Card], name: str) -> Card:
    for index, card in enumerate(cards):
        if name in (str(index), f"GPU-{card.get_uuid()}", get_bus_id(card)):
            return card
    raise ToolError("No devices were found", 6)


def _set_option(card: Card, option: str, value: str) -> str:
    if option == "-mig" and value in ("0", "1"):
        return nvidia_mig.set_mode(card, get_bus_id(card), value)
    if option == "-pm" and value in ("0", "1"):
        mode = card.state["persistence_mode"] = "Enabled" if value == "1" else "Disabled"
        return f"{mode} persistence mode for GPU {get_bus_id(card)}.\nAll done.\n"
    if option != "-c" or value not in COMPUTE_MODES:
        raise UnknownArgumentsError
    card.state["compute_mode"] = COMPUTE_MODES[value]
    return f"Set compute mode to {value} for GPU {get_bus_id(card)}.\nAll done.\n"


def _reset_gpus(selected: list[Card], cards: list[Card]) -> str:
    """Reset `selected`. The driver stays bound and logs nothing. A V100 needs its NVLink peer in the same command."""
    for card in selected:
        index, heading = cards.index(card), f"The following GPUs could not be reset:\n  GPU {get_bus_id(card)}"
        if card.state.get("persistence_mode", "Enabled") == "Enabled":
            raise ToolError(f"{heading}: In use by another client", 255)
        if card.model == "V100" and any(peer not in selected for peer in cards[index // 2 * 2 :][:2]):
            raise ToolError(f"{heading}: Not Supported", 3)
    for card in selected:
        nvidia_mig.reset_volatile_state(card)
        card.state["persistence_mode"] = "Disabled"
        if card.fault_until == "reset":
            card.fault = card.fault_until = None
    return "".join(f"GPU {get_bus_id(card)} was successfully reset.\n" for card in selected) + "All done.\n"


def _run_query(fields: list[str], cards: list[Card]) -> str:
    rows = [[f"{field} [MiB]" if field == "memory.total" else field for field in fields]]
    version = get_loaded_version(cards)
    for index, card in enumerate(cards):
        values = {
            "index": index,
            "pci.bus_id": get_bus_id(card),
            "uuid": f"GPU-{card.get_uuid()}",
            "serial": card.serial,
            "name": Nvidia.models[card.model].name,
            "memory.total": f"{Nvidia.models[card.model].memory_mib} MiB",
            "driver_version": version,
            "mig.mode.current": nvidia_mig.get_modes(card)[0].replace("N/A", "[N/A]"),
            "mig.mode.pending": nvidia_mig.get_modes(card)[1].replace("N/A", "[N/A]"),
            "compute_mode": card.state.get("compute_mode", "Default"),
            "persistence_mode": card.state.get("persistence_mode", "Enabled"),
            "pstate": "P0",
            "retired_pages.pending": "[N/A]" if card.model in nvidia_mig.PROFILES else "No",
            "ecc.errors.uncorrected.volatile.total": int(card.fault in ECC_FAULTS),
            "ecc.errors.uncorrected.volatile.dram": int(card.fault in ECC_FAULTS),
            "ecc.errors.uncorrected.volatile.sram": 0,
            **_get_branch_fields(card),
        }
        values |= {name: value for name, value in FAULT_FIELDS.get(card.fault or "", {}).items() if name in values}
        if unknown := [field for field in fields if field not in values]:
            raise ToolError(f'Field "{unknown[0]}" is not a valid field to query.\n', 2)
        rows.append([str(values[field]) for field in fields])
    return "".join(", ".join(row) + "\n" for row in rows)


def _render_topology(cards: list[Card]) -> str:
    """Render `topo -m`, with adjacent cards bridged in pairs like PCIe cards with NVLink."""

    def get_link_type(first: int, second: int) -> str:
        if first == second:
            return " X "
        if first // 2 == second // 2 and cards[first].model != "T4":
            return "NV12"
        return "NODE" if cards[first].numa == cards[second].numa else "SYS"

    names = [f"GPU{index}" for index in range(len(cards))]
    lines = ["\t\x1b[4m" + "\t".join([*names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"]) + "\x1b[0m"]
    for row, card in enumerate(cards):
        links = (get_link_type(row, column) for column in range(len(cards)))
        lines.append("\t".join([names[row], *links, "0-15", str(card.numa), "", "N/A"]))
    return "\n".join(lines) + "\n\nLegend:\n\n  X    = Self\n"


def _render_mig_device_xml(index: int, instance: nvidia_mig.Instance) -> str:
    profile = instance.profile
    return f"""
			<mig_device>
				<index>{index}</index>
				<gpu_instance_id>{instance.id}</gpu_instance_id>
				<compute_instance_id>0</compute_instance_id>
				<device_attributes><shared>
					<multiprocessor_count>{profile.multiprocessors}</multiprocessor_count>
					<copy_engine_count>{profile.engines}</copy_engine_count>
					<encoder_count>0</encoder_count>
					<decoder_count>{profile.engines}</decoder_count>
					<ofa_count>{profile.optical_flow}</ofa_count>
					<jpg_count>{profile.engines}</jpg_count>
				</shared></device_attributes>
				<fb_memory_usage>
					<total>{profile.memory_mib} MiB</total><used>12 MiB</used><free>{profile.memory_mib - 12} MiB</free>
				</fb_memory_usage>
			</mig_device>"""
