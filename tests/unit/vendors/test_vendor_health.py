"""Faults in each form that the tools and drivers of Ascend, Enflame, Cambricon, AMD and Intel report them."""

import re

import pytest
from lab.hardware.machine import SIMULATIONS, Machine

FIRST_CARD, SECOND_CARD = "0000:1a:00.0", "0000:1d:00.0"
TOOLS = {
    "ascend": ("910", "/usr/local/bin/npu-smi", ["info"]),
    "cambricon": ("MLU370", "/usr/bin/cnmon", ["info"]),
    "enflame": ("S60", "/usr/bin/efsmi", ["-q"]),
}
UNHEALTHY = (["unhealthy", "healthy"], ["device-unhealthy"])
WARNED = (["healthy", "healthy"], ["device-warning"])
HEALTHY = (["healthy", "healthy"], [])
NPU_ROWS = r"\| 1 +910A.*\n.*"
MLU_SECTION = "    Utilization "
GCU_SECTION = "    BAR1 Mem Info"


def get_health(node):
    facts = node.get_facts()
    return [device["health"] for device in sorted(facts["devices"], key=lambda device: device["pci"])], facts["codes"]


def scan_edited_output(machine, vendor, *replacements):
    """Scan two cards, with the first match of each pattern replaced in the tool's output."""
    model, tool, arguments = TOOLS[vendor]
    node = machine(vendor, model, 2)
    output = SIMULATIONS[vendor].run_tool(arguments, Machine.load_state(node.root).cards)
    for pattern, replacement in replacements:
        output, match_count = re.subn(pattern, replacement, output, count=1)
        assert match_count == 1
    node.write_files({"/output": output})
    node.install_tool(tool, f"[ \"$*\" = '{' '.join(arguments)}' ] && cat '{node.root}/output'")
    return get_health(node)


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected"),
    [
        (r"(\| 1 +910A +\| )OK", r"\1Warning", WARNED),
        (r"(\| 1 +910A +\| )OK", r"\1Alarm", UNHEALTHY),
        (r"(\| 1 +910A +\| )OK", r"\1Critical", UNHEALTHY),
        (NPU_ROWS, "| 1  910A | UNKNOWN | NA  NA  NA / NA |\n| 0 | 0000:1A:00.0 | NA  NA / NA  NA / NA |", UNHEALTHY),
        (NPU_ROWS, "| 1  NA | UNKNOWN | NA |\n| 0 | 0000:1A:00.0 | NA |", UNHEALTHY),
        (r"\A", "DrvMngGetConsoleLogLevel failed. (ret=4)\n", HEALTHY),
        (r"(?s)\+-+\+-+\+-+\+\n\| NPU +Chip.*", "DrvMngGetConsoleLogLevel failed. (ret=4)\n", HEALTHY),
    ],
)
def test_ascend_health_follows_npu_smi_output(machine, pattern, replacement, expected):
    assert scan_edited_output(machine, "ascend", (pattern, replacement)) == expected


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected"),
    [
        ("Good", "In Problem", UNHEALTHY),
        ("Good", "N/A", HEALTHY),
        ("Running", "Boot Error", UNHEALTHY),
        ("Running", "Reset", UNHEALTHY),
        (MLU_SECTION, r"    Compute Mode : Prohibited\n\g<0>", UNHEALTHY),
        (MLU_SECTION, r"    Compute Mode : Default\n\g<0>", HEALTHY),
        (MLU_SECTION, r"    Retired Pages :\n        is Pending : No\n        is Failed : Yes\n\g<0>", UNHEALTHY),
        (MLU_SECTION, r"    Retired Pages :\n        is Pending : Yes\n        is Failed : No\n\g<0>", WARNED),
        (MLU_SECTION, r"    Row-Remapping :\n        Pending Rows : 0\n        Failed Rows : 1\n\g<0>", UNHEALTHY),
        (MLU_SECTION, r"    Row-Remapping :\n        Pending Rows : 2\n        Failed Rows : 0\n\g<0>", WARNED),
        (MLU_SECTION, r"    Retired Pages : N/A\n    Row-Remapping : N/A\n\g<0>", HEALTHY),
        (r"(?s)Good.*?(?=    PCI )", "In Problem\n", UNHEALTHY),
        (r"(?s)(?<=Card 0 \n).*?(?=Card 1)", "", UNHEALTHY),
    ],
)
def test_cambricon_health_follows_cnmon_output(machine, pattern, replacement, expected):
    assert scan_edited_output(machine, "cambricon", (pattern, replacement)) == expected


@pytest.mark.parametrize(
    ("replacements", "expected"),
    [
        ([("True", "False")], UNHEALTHY),
        ([("True", "False"), ("Total Size(?= +: 49120)", "Mem Size")], UNHEALTHY),
        ([(r"(?s)(?<=DEV ID 0\n).*?(?=DEV ID 1)", "")], UNHEALTHY),
        ([(GCU_SECTION, r"    RMA Info\n        Flags : True\n\g<0>")], WARNED),
        ([(GCU_SECTION, r"    RMA Info\n        Flags : False\n        Total DBE : 3\n\g<0>")], WARNED),
        ([(GCU_SECTION, r"    RMA Info\n        Flags : False\n        Total DBE : 0\n\g<0>")], HEALTHY),
        ([(GCU_SECTION, r"    Power Cable\n        Status : Abnormal\n\g<0>")], WARNED),
        ([(GCU_SECTION, r"    Power Cable\n        Status : Normal\n\g<0>")], HEALTHY),
    ],
)
def test_enflame_health_follows_efsmi_output(machine, replacements, expected):
    assert scan_edited_output(machine, "enflame", *replacements) == expected


@pytest.mark.parametrize(
    ("card", "file_name", "content", "expected"),
    [
        (("amd", "MI300X"), "ras/aca_umc", "ue: 1\nce: 0\nde: 0\n", UNHEALTHY),
        (("amd", "MI300X"), "ras/aca_gfx", "ue: 1\nce: 0\nde: 0\n", UNHEALTHY),
        (("amd", "MI300X"), "ras/aca_umc", "ue: 0\nce: 7\nde: 0\n", HEALTHY),
        (("amd", "MI210"), "ras/xgmi_wafl_err_count", "ue: 4\nce: 0\n", UNHEALTHY),
        (("amd", "MI210"), "ras/sdma_err_count", "ue: 1\nce: 0\n", UNHEALTHY),
        (("amd", "MI210"), "ras/gfx_err_count", "Query currently inaccessible\n", HEALTHY),
        (("amd", "MI210"), "ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : R\n", HEALTHY),
        (("amd", "MI210"), "ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : P\n", WARNED),
        (("amd", "MI210"), "ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : F\n", WARNED),
        (("intel", "Flex 170"), "survivability_mode", "Runtime\n", UNHEALTHY),
    ],
)
def test_amd_and_intel_health_follow_sysfs(machine, card, file_name, content, expected):
    node = machine(*card, 2)
    node.write_files({f"/sys/bus/pci/devices/{FIRST_CARD}/{file_name}": content})
    assert get_health(node) == expected


def test_ras_error_marks_all_partitions_of_one_card(machine):
    node = machine("amd", "MI300X", 2, slices=["cpx"] * 8)
    node.write_files({f"/sys/bus/pci/devices/{FIRST_CARD}/ras/aca_umc": "ue: 1\nce: 0\nde: 0\n"})
    assert get_health(node)[0] == ["unhealthy"] * 8 + ["healthy"] * 8


def test_intel_card_reports_survivability_mode_without_device_nodes(machine):
    node = machine()
    node.add_card(FIRST_CARD, "0x8086", "0xe20b", "0x030000", "xe")
    node.write_files({f"/sys/bus/pci/devices/{FIRST_CARD}/survivability_mode": "Boot\n"})
    (device,) = node.get_facts()["devices"]
    assert "survivability mode" in device["reason"]


def format_mlu_block(index, bus, health):
    return (
        f"\nCard {index}\n    Product Name : forged\n    Health State :\n        Device : {health}\n"
        "    Physical Memory Usage :\n        Total : 1 MiB\n"
        f"    PCI :\n        Domain ID : 0000\n        Bus num : {bus}\n        Device : 00\n        Function : 0\n"
    )


END_OF_PROCESS = "x\n            MLU Memory Usage : 1 MiB"
PROCESS_NAMES = [
    ("ascend", "Atlas 300I Pro", "HBM-Usage"),
    ("ascend", "910", "Version: 1.0"),
    ("ascend", "910", "Process id"),
    ("ascend", "910", "x |\n| 9 910A | Alarm | 1 1 0 / 0 |\n| 0 | 0000:1A:00.0 | 0 0 / 1 |\n+==+"),
    ("cambricon", "MLU370", "x\nCard 7"),
    ("cambricon", "MLU370", "x\x0bCard 7\x0b"),
    ("cambricon", "MLU370", "x\n    Health State :\n        Device : In Problem"),
    ("cambricon", "MLU370", "x\n    Health State :\n        Device : Good"),
    ("cambricon", "MLU370", END_OF_PROCESS + "\n    Health State :\n        Device : In Problem"),
    ("cambricon", "MLU370", END_OF_PROCESS + "\nCard 7\n            cmdline : x"),
    *(
        ("cambricon", "MLU370", prefix + format_mlu_block(index, bus, health))
        for prefix in ("x", END_OF_PROCESS)
        for index, bus, health in [(0, "1a", "In Problem"), (1, "1d", "Good"), (2, "20", "In Problem")]
    ),
]


@pytest.mark.parametrize("card_index", [0, 2])
@pytest.mark.parametrize(("vendor", "model", "process_name"), PROCESS_NAMES)
def test_process_name_cannot_change_the_scan(machine, vendor, model, process_name, card_index):
    node = machine(vendor, model, 3)
    node.control_hardware("card", 1, "sick")
    expected = node.get_facts()
    state = Machine.load_state(node.root)
    state.cards[card_index].state["process_name"] = process_name
    state.save_state()
    assert node.get_facts() == expected
    assert [device["pci"] for device in expected["devices"] if device["health"] == "unhealthy"] == [SECOND_CARD]


def test_ambiguous_mlu_gets_warning_when_single_card_query_fails(machine):
    forged_text = END_OF_PROCESS + format_mlu_block(1, "1d", "In Problem")
    assert scan_edited_output(machine, "cambricon", (r"\./main", forged_text)) == WARNED


@pytest.mark.parametrize(
    ("arguments", "trailing_text"),
    [
        ([], "| 0  forged | 1 | 00:1a:00.0  Enable |\n| 1C | 1MiB  Disable | 0% |\n"),
        (["-q"], "DEV ID 0\n  Device Info\n    Health : False\n  PCIe Info\n    Domain : 0\n    Bus : 1a\n    Dev : 0\n    Func : 0\n"),
        (["-q"], "DEV ID 5\n"),
    ],
)  # fmt: skip
def test_text_after_efsmi_devices_cannot_change_them(machine, arguments, trailing_text):
    node = machine("enflame", "S60", 2)
    output = SIMULATIONS["enflame"].run_tool(arguments, Machine.load_state(node.root).cards)
    node.write_files({"/output": output})
    node.install_tool("/usr/bin/efsmi", f"[ \"$*\" = '{' '.join(arguments)}' ] && cat '{node.root}/output'")
    expected = node.get_facts()["devices"]
    assert [device["memory_mib"] for device in expected] == [49120, 49120]
    node.write_files({"/output": output + trailing_text})
    assert node.get_facts()["devices"] == expected
