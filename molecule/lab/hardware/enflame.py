"""Enflame GCUs, vGCUs and efsmi."""

from __future__ import annotations

from .model import Card, DeviceNode, Library, Link, Model, Simulation, Tool, Tree, UnknownArgumentsError

DRIVER = "1.7.2.3"
EFML = "/usr/local/efsmi/efsmi-1.14.0/lib/libefml.so.1.0.0"
BANNER = f"{'-' * 79}\n{' Enflame System Management Interface ':-^79}\n{'-' * 79}\n\n"

FAULT_SECTIONS = {
    "replacement-advised": "    RMA Info\n        Flags                   : True\n",
    "ecc-uncorrectable": "    RMA Info\n        Total DBE               : 2\n",
    "power-cable": "    Power Cable\n        Status                  : Simulated fault\n",
}


class Enflame(Simulation):
    pci_vendor = 0x1E36
    pci_driver = "enflame"
    modules = ("enflame",)
    models = {"T10": Model(0x0001, "Enflame T10", 16384), "S60": Model(0xC035, "Enflame S60", 49120)}
    faults = ("health-failed", *FAULT_SECTIONS)

    def build_installed_files(self) -> Tree:
        return {"/usr/bin/efsmi": Tool("enflame"), EFML: Library("libefml.so"), "/usr/lib/libefml.so": Link(EFML)}

    def build_kernel_files(self, cards: list[Card]) -> Tree:
        tree: Tree = {"/dev/gcuctl": DeviceNode(124, 255)}
        for card in cards:
            tree[f"/dev/gcu{card.number}"] = DeviceNode(124, card.number)
            tree[f"/sys/module/enflame/drivers/pci:enflame/busid/gcu{card.number}"] = f"{card.address}\n"
            for part in range(len(card.slices)):
                number = card.number * len(card.slices) + part
                tree[f"/dev/vgcu{number}"] = DeviceNode(125, number)
        return tree

    def run_tool(self, arguments: list[str], cards: list[Card]) -> str:
        if not arguments:
            return BANNER + self._render_table(cards)
        if arguments != ["-q"]:
            raise UnknownArgumentsError
        return BANNER + "".join(self._render_block(index, card) for index, card in enumerate(cards))

    def _render_table(self, cards: list[Card]) -> str:
        rule = f"+{'-' * 29}+{'-' * 19}+{'-' * 27}+"
        lines = [rule, f"| EFSMI: {DRIVER:<18}Driver Ver: {DRIVER:<39}|", rule]
        lines += [
            "| DEV    NAME                 | Boot FW VER       | BUS-ID      ECC           |",
            "| TEMP   Lpm   Pwr(Usage/Cap) | Mem      GCU Virt | DUsed       SN            |",
            rule,
        ]
        for index, card in enumerate(cards):
            model = self.models[card.model]
            lines += [
                f"| {index:<7}{model.name:<21}| 31.5.3            | {card.address[2:]}  Enable        |",
                f"| 35℃    LP1      68W / 300W  | {model.memory_mib}MiB  Disable | 0%          {card.serial} |",
                rule,
            ]
        return "\n".join(lines) + "\n"

    def _render_block(self, index: int, card: Card) -> str:
        model = self.models[card.model]
        return f"""\
DEV ID {index}
    Driver Info
        Ver                     : {DRIVER}
    Device Info
        Dev Name                : {model.name}
        Dev UUID                : T{card.get_uuid()[-11:].upper()}
        Dev SN                  : {card.serial}
        Health                  : {card.fault not in ("sick", "health-failed")}
    PCIe Info
        Vendor ID               : 1e36
        Device ID               : {model.pci_id:04x}
        Domain                  : 0000
        Bus                     : {card.bus}
        Dev                     : 00
        Func                    : 0
    Device Mem Info
        Total Size              : {model.memory_mib} MiB
        Used Size               : 1024 MiB
        Free Size               : {model.memory_mib - 1024} MiB
    GCU Power Readings
        Power Usage             : 102 W
    Temperature Info
        GCU Temp                : 41 C
    Device Usage Info
        GCU Usage               : 30.0 %
    BAR1 Mem Info
        Total Size              : 16 MiB
{FAULT_SECTIONS.get(card.fault or "", "")}"""
