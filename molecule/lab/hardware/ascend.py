"""Huawei Ascend NPUs, vNPUs and npu-smi."""

from __future__ import annotations

from .model import Card, DeviceNode, Library, Model, Simulation, Tool, Tree, UnknownArgumentsError

DRIVER = "24.1.rc1"
DRIVER_DIRECTORY = "/usr/local/Ascend/driver"
HEALTH_VALUES = {
    "sick": "Alarm",
    "health-warning": "Warning",
    "health-alarm": "Alarm",
    "health-critical": "Critical",
    "health-unreadable": "UNKNOWN",
}
ERROR_CODES = {"health-alarm": "8C03A000", "health-critical": "80E3A201"}
"""Of the levels RestartNPU and SeparateNPU."""


def list_vnpu_ids(card: Card) -> range:
    first = 100 + 16 * card.number
    return range(first, first + len(card.slices))


class Ascend(Simulation):
    pci_vendor = 0x19E5
    pci_driver = "devdrv_device_driver"
    modules = ("drv_pcie_host",)
    models = {
        "910": Model(0xD801, "910A", 32768),
        "910B": Model(0xD802, "910B3", 65536),
        "310": Model(0xD100, "310", 8192),
        "Atlas 300I Pro": Model(0xD500, "310P3", 21527),
        "Atlas 300V": Model(0xD500, "310P3", 21527),
        "Atlas 300V Pro": Model(0xD500, "310P3", 44215),
    }
    faults = tuple(HEALTH_VALUES)

    def build_installed_files(self) -> Tree:
        return {
            "/usr/local/bin/npu-smi": Tool("ascend"),
            "/usr/local/dcmi/libdcmi.so": Library("libdcmi.so"),
            f"{DRIVER_DIRECTORY}/version.info": f"Version={DRIVER}\n",
            f"{DRIVER_DIRECTORY}/lib64/driver/libascend_hal.so": Library("libascend_hal.so"),
            "/etc/ascend_install.info": "",
        }

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        tree: Tree = {
            "/dev/davinci_manager": DeviceNode(120, 0, 0o660),
            "/dev/devmm_svm": DeviceNode(122, 0, 0o660),
            "/dev/hisi_hdc": DeviceNode(123, 0, 0o660),
        }
        for card in cards:
            tree[f"/dev/davinci{card.number}"] = DeviceNode(121, card.number, 0o660)
            tree.update({f"/dev/vdavinci{number}": DeviceNode(121, number, 0o660) for number in list_vnpu_ids(card)})
        return tree

    def run_tool(self, arguments: list[str], cards: list[Card]) -> str:
        if arguments == ["info"]:
            return self._render_table(sorted(cards, key=lambda card: card.number))
        for card in cards:
            npu = str(self._get_npu_id(card))
            if arguments == ["info", "-t", "product", "-i", npu]:
                values = {"NPU ID": npu, "Chip Count": 1, "Product Type": card.model, "Chip ID": 0}
                return "".join(f"\t{key:<31}: {value}\n" for key, value in values.items())
            if arguments == ["info", "-t", "health", "-i", npu, "-c", "0"]:
                values = {
                    "Health Status": HEALTH_VALUES.get(card.fault or "", "OK"),
                    "Error Code": ERROR_CODES.get(card.fault or "", "NA"),
                    "Error Information": "NA",
                }
                return "".join(f"\t{key:<31}: {value}\n" for key, value in values.items())
            if arguments == ["info", "-t", "ecc", "-i", npu, "-c", "0"]:
                memory = "HBM" if self._has_hbm(card) else "DDR"
                counts = {f"{memory} Single Bit Error Count": 3, f"{memory} Double Bit Error Count": 0}
                return "".join(f"\t{key:<40} : {value}\n" for key, value in counts.items())
            if arguments == ["info", "-t", "info-vnpu", "-i", npu, "-c", "0"]:
                return _render_vnpu_table(card)
        raise UnknownArgumentsError

    def _has_hbm(self, card: Card) -> bool:
        return card.model.startswith("910")

    def _get_npu_id(self, card: Card) -> int:
        return card.number if self._has_hbm(card) else 2944 + 128 * card.number

    def _render_table(self, cards: list[Card]) -> str:
        def format_row(first: str, second: str, third: str) -> str:
            return f"| {first:<21}| {second:<14}| {third:<51}|"

        hbm = all(map(self._has_hbm, cards))
        rule = f"+{'=' * 22}+{'=' * 15}+{'=' * 52}+"
        lines = [
            f"+{'-' * 91}+",
            f"| npu-smi {DRIVER:<25} Version: {DRIVER:<47}|",
            rule.replace("=", "-"),
            format_row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"),
            format_row(
                "Chip" if hbm else "Chip  Device", "Bus-Id", "AICore(%)   Memory-Usage(MB)  " + "HBM-Usage(MB)" * hbm
            ),
            rule,
        ]
        for card in cards:
            model = self.models[card.model]
            health = HEALTH_VALUES.get(card.fault or "", "OK")
            memory = "1867 / 15077      " * hbm + f"0    / {model.memory_mib}"
            lines += [
                format_row(
                    f"{self._get_npu_id(card):<6}{model.name}", health, "67.2        43                15   / 15"
                ),
                format_row("0" if hbm else f"0     {card.number}", card.address.upper(), f"0           {memory}"),
                rule,
            ]
        lines += [rule.replace("=", "-"), "| NPU     Chip | Process id | Process name | Process memory(MB) |", rule]
        for card in cards:
            process_name = card.state.get("process_name", "python")
            lines += [
                f"| {self._get_npu_id(card):<8}0    | 3052065    | {process_name:<13}| 210                |",
                rule,
            ]
        return "\n".join(lines) + "\n"


def _render_vnpu_table(card: Card) -> str:
    rule = f"+{'-' * 79}+"
    lines = [rule, f"| Total number of vnpu: {len(card.slices):<56}|", rule]
    if card.slices:
        lines += ["|  Vnpu ID  |  Vgroup ID     |  Container ID  |  Status  |  Template Name       |", rule]
        for group, (number, template) in enumerate(zip(list_vnpu_ids(card), card.slices)):
            lines.append(f"|  {number:<9}|  {group:<14}|  000000000000  |  0       |  {template:<20}|")
        lines.append(rule)
    return "\n".join(lines) + "\n"
