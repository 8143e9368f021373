"""Cambricon MLUs and cnmon."""

from __future__ import annotations

from .model import Card, DeviceNode, Model, Simulation, Tool, Tree, UnknownArgumentsError

DRIVER = "v5.10.13"
FAULT_SECTIONS = {
    "compute-prohibited": "    Compute Mode                   : Prohibited\n",
    "page-retirement-pending": "    Retired Pages                  :\n        is Pending                 : Yes\n",
    "page-retirement-failed": "    Retired Pages                  :\n        is Failed                  : Yes\n",
    "row-remap-pending": "    Row-Remapping                  :\n        Pending Rows               : 1\n",
    "row-remap-failed": "    Row-Remapping                  :\n        Failed Rows                : 1\n",
}


class Cambricon(Simulation):
    pci_vendor = 0xCABC
    pci_driver = "cambricon-pci-drv"
    modules = ("cambricon_drv",)
    models = {"MLU100": Model(0x0100, "MLU100", 0), "MLU370": Model(0x0370, "MLU370-S4", 23365)}
    faults = ("health-failed", "driver-not-running", *FAULT_SECTIONS)

    def build_installed_files(self) -> Tree:
        return {"/usr/bin/cnmon": Tool("cambricon")}

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        tree: Tree = {}
        for card in cards:
            if card.model == "MLU100":
                tree[f"/dev/cambricon_c10Dev{card.number}"] = DeviceNode(60, card.number)
                tree.update({"/dev/cnmon_dev": DeviceNode(61, 0), "/dev/cncodec_dev": DeviceNode(62, 0)})
                continue
            node = f"/dev/cambricon_dev{card.number}"
            tree[node] = DeviceNode(60, card.number)
            tree[f"/dev/cambricon_ipcm{card.number}"] = DeviceNode(63, card.number)
            tree["/dev/cambricon_ctl"] = DeviceNode(61, 0)
            tree[f"/proc/driver/cambricon/mlus/{card.address}/information"] = (
                f"Device name: {self.models[card.model].name}\nDevice inode path: {node}\nDevice Major: 60\n"
                f"Device Minor: {card.number}\nDriver Version: {DRIVER}\nBus Location: {int(card.bus, 16):x}_0_0\n"
            )
        return tree

    def run_tool(self, arguments: list[str], cards: list[Card]) -> str:
        # What cnmon prints for an MLU100 is not on record, so the fake tool does not answer for one.
        indexes: dict[tuple[str, ...], list[int]] = {("info", "-c", str(index)): [index] for index in range(len(cards))}
        indexes["info",] = list(range(len(cards)))
        selected = indexes.get(tuple(arguments))
        if selected is None or any(card.model == "MLU100" for card in cards):
            raise UnknownArgumentsError
        banner = f"================CNMON {DRIVER}================\n"
        return banner + "".join(self._render_block(index, cards[index]) for index in selected)

    def _render_block(self, index: int, card: Card) -> str:
        model = self.models[card.model]
        lines = f"""\
Card {index}
    Product Name                   : {model.name}
    SN                             : {card.serial}
    UUID                           : {card.get_uuid()}
    Driver                         : {DRIVER}
    Health State                   :
        Device                     : {"Simulated fault" if card.fault in ("sick", "health-failed") else "Good"}
        Driver                     : {"Simulated fault" if card.fault == "driver-not-running" else "Running"}
{FAULT_SECTIONS.get(card.fault or "", "")}\
    Utilization                    :
        MLU Average                : 18 %
    Temperature                    :
        Chip                       : 74 C
    Physical Memory Usage          :
        Total                      : {model.memory_mib} MiB
        Used                       : 445 MiB
        Free                       : {model.memory_mib - 445} MiB
    Virtual Memory Usage           :
        Total                      : 1048576 MiB
    Power                          :
        Usage                      : 42 W
    PCI                            :
        Domain ID                  : 0000
        Bus num                    : {card.bus}
        Device                     : 00
        Function                   : 0
    Processes                      :
        Process                    : 0
            PID                    : 16074
            cmdline                : {card.state.get("process_name", "./main")}
            MLU Memory Usage       : 292 MiB"""
        return "".join(f"{line} \n" for line in lines.split("\n"))
