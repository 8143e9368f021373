"""The parsers and scans, run on captured output of the vendors' tools."""

import json
import re

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend import libraries
from ansible_collections.accel.k8s.plugins.module_utils._vendors.amd import kfd
from ansible_collections.accel.k8s.plugins.module_utils._vendors.ascend import npu_smi
from ansible_collections.accel.k8s.plugins.module_utils._vendors.cambricon import cnmon
from ansible_collections.accel.k8s.plugins.module_utils._vendors.enflame import efsmi
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia import smi_parser

ASCEND = {
    "info_310_20.2.0.txt": ("310", [8192] * 4, {}),
    "info_310_21.0.4.txt": ("310", [8192] * 4, {}),
    "info_310b4_23.0.0_alarm.txt": ("310B4", [15609], {0: "Alarm"}),
    "info_310p3_23.0.1.txt": ("310P3", [21527], {}),
    "info_310p3_25.5.1_two-cards.txt": ("310P3", [21525] * 2, {}),
    "info_310p3_25.5.1_in-shared-container.txt": ("310P3", [8192], {}),
    "info_310p3-duo_25.0.rc1.1.txt": ("310P3", [44280, 43693], {}),
    "info_910a_22.0.3.1.txt": ("910A", [32768] * 8, {}),
    "info_910_24.1.rc2.txt": ("xxx", [32768] * 8, {3: "Warning", 7: "Warning"}),
    "info_910b2c_23.0.2.1.txt": ("910B2C", [65536] * 2, {}),
    "info_910b3_24.1.rc1.txt": ("910B3", [65536] * 8, {}),
    "info_a3_25.2.0.txt": ("Ascend910", [65536] * 4, {}),
}
TRUNCATED_ASCEND = "info_950pr_25.7.rc1.6_cut.txt"
ENFLAME = {
    "efsmi_s60_1.2.0.301.txt": ("1.2.0.301", "S60", {"01": 49120, "09": 42976}),
    "efsmi_s60g_1.6.3.12_sriov.txt": ("1.6.3.12", "S60G", {"2e": 23552, "2f": 23552}),
    "efsmi_l300_1.7.2.14.txt": ("1.7.2.14", "L300", {"2d": 147456}),
    "efsmi_s60_1.7.0_drs.txt": ("1.7.0", "S60", {"23": 42976}),
    "efsmi_t20_1.20.0.txt": ("2.4.20230829", "T20", {"3d": 32768, "3e": 32768}),
}
NVIDIA = {
    "a100": (1, "A100-SXM4-40GB", 0),
    "h100": (8, "H100 80GB HBM3", 0),
    "b200": (8, "B200", 0),
    "gb200": (4, "GB200", 0),
    "l40s": (1, "L40S", 0),
    "t4": (1, "T4", 0),
    "mock-gb200-lost": (2, "GB200", 2),  # the card that is not lost has ECC errors
    "mock-gb200-ecc-injected": (2, "GB200", 1),
    "mock-gb200-fabric-degraded": (2, "GB200", 1),
    "telegraf-a100-sxm4-v12": (1, "A100-SXM4-80GB", 0),
    "telegraf-a10g": (1, "A10G", 0),
    "telegraf-tesla-t4": (1, "T4", 0),
    "telegraf-gtx-1070-ti": (1, "GTX 1070 Ti", 0),
    "telegraf-quadro-p400": (1, "P400", 0),
    "telegraf-rtx-3080-v13": (1, "RTX 3080", 0),
}
MIG_LISTINGS = {
    "smi-text/h100.L.txt": [],
    "smi-text/l40s.L.txt": [],
    "h100-host/smi-L.txt": [],
    "smi-text/h100-mig.L.txt": ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"],
    "smi-text/h200-mig.L.txt": ["1c.3g.71gb", "2c.3g.71gb", "2g.35gb", "1g.18gb", "1g.18gb"],
    "mig/mig-nvidia-smi.txt": ["1g.10gb"] * 7,
    "mig/mig-mixed-nvidia-smi.txt": ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"],
}


def test_captures_all_have_a_test_case(samples):
    assert {path.name for path in samples.glob("ascend/info_*")} == {*ASCEND, TRUNCATED_ASCEND}
    assert {path.name for path in samples.glob("enflame/efsmi_*")} == set(ENFLAME)
    assert {path.stem for path in samples.glob("nvidia/smi-xml/*")} == set(NVIDIA)


def test_gfd_labels_match_capture_of_h100_host(samples, machine):
    captured, node = samples / "nvidia/h100-host", machine()
    (node.root / "sys/class/dmi/id/product_name").unlink()
    node.add_card("0000:00:06.0", "0x10de", "0x2330", "0x030200", "nvidia")
    sections = re.findall(
        r"^## (/\S+)\n((?:(?!## ).*\n)*)", (captured / "proc-driver-nvidia.txt").read_text(), re.MULTILINE
    )
    node.write_files({**dict(sections), "/dev/nvidia0": "", "/dev/nvidiactl": ""})
    node.install_tool(
        "/usr/bin/nvidia-smi", f"case $1 in -q) cat '{captured}/smi-q-x.xml';; *) cat '{captured}/smi-query.csv';; esac"
    )
    facts = node.get_facts()
    expected = dict(line.split("=") for line in (captured / "gfd-labels.txt").read_text().split())
    actual = {key: value for key, value in facts["labels"].items() if key.startswith("nvidia.com/")}
    assert re.fullmatch(r"\d{10}", actual.pop("nvidia.com/gfd.timestamp"))
    del expected["nvidia.com/gfd.timestamp"]
    assert actual == expected
    assert (facts["resources"], facts["problems"]) == ({"nvidia.com/gpu": 1}, [])


def test_gfd_labels_match_published_mig_labels(samples, machine):
    published = json.loads((samples / "nvidia/mig/mig-mixed-node-labels.json").read_text())
    expected = {
        key: value
        for key, value in published.items()
        if re.match(r"nvidia.com/(mig-|gpu.(count|replicas|product))", key)
    }
    facts = machine("nvidia", "H100", slices=["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]).get_facts(
        mig_strategy="mixed"
    )
    # The simulated 3g.40gb has the 40448 MiB of another captured H100; the published one has 40320.
    differing = {key for key, value in expected.items() if facts["labels"].get(key) != value}
    assert differing == {"nvidia.com/mig-3g.40gb.memory"}
    assert len(expected) > 30


@pytest.mark.parametrize("name", NVIDIA)
def test_nvidia_report_parser_reads_models_and_faults(samples, name):
    count, model, fault_count = NVIDIA[name]
    gpus = smi_parser.parse_report((samples / f"nvidia/smi-xml/{name}.xml").read_text()).gpus.values()
    assert [model in gpu.model for gpu in gpus] == [True] * count
    assert sum(bool(gpu.errors) for gpu in gpus) == fault_count
    assert all(gpu.memory_mib or gpu.errors for gpu in gpus)


def test_nvidia_report_parser_reads_cliques_and_mig_instances(samples):
    def parse_gpus(name):
        return list(smi_parser.parse_report((samples / f"nvidia/smi-xml/{name}.xml").read_text()).gpus.values())

    assert {gpu.clique for gpu in parse_gpus("gb200")} == {"00000001-0000-0000-0000-000000000001.2"}
    assert {gpu.clique for gpu in parse_gpus("h100")} == {None}
    partitioned = parse_gpus("telegraf-a100-sxm4-v12")[0]
    assert (partitioned.mig, len(partitioned.instances)) == (True, 4)
    assert partitioned.instances[0][:3] == (3, 0, 19968)


@pytest.mark.parametrize("name", MIG_LISTINGS)
def test_nvidia_listing_parser_reads_mig_profiles(samples, name):
    (instances,) = smi_parser.parse_listing((samples / "nvidia" / name).read_text()).values()
    assert [instance.profile for instance in instances.values()] == MIG_LISTINGS[name]


@pytest.mark.parametrize(
    ("name", "capability"), [("h100", "9.0"), ("h100-mig", "9.0"), ("h200-mig", "9.0"), ("l40s", "8.9")]
)
def test_nvidia_text_parsers_read_compute_capability_and_topology(samples, name, capability):
    (row,) = smi_parser.parse_query((samples / f"nvidia/smi-text/{name}.query-gpu.txt").read_text()).values()
    assert row["compute_cap"] == capability
    assert smi_parser.parse_nvlink_groups((samples / f"nvidia/smi-text/{name}.topo-m.txt").read_text()) == {}


def test_linker_cache_parser_reads_library_path(samples):
    cache = libraries.parse_linker_cache((samples / "nvidia/h100-host/ldconfig.txt").read_text())
    assert cache["libcuda.so.1"] == "/usr/local/nvidia/lib64/libcuda.so.1"


@pytest.mark.parametrize("name", ASCEND)
def test_ascend_table_parser_reads_models_memory_and_health(samples, name):
    model, memory, expected_faults = ASCEND[name]
    chips = npu_smi.parse_table((samples / "ascend" / name).read_text()).chips
    assert [(chip.name, chip.memory_mib) for chip in chips] == [(model, size) for size in memory]
    assert {index: chip.health for index, chip in enumerate(chips) if chip.health != "OK"} == expected_faults


def test_ascend_table_parser_rejects_truncated_table(samples):
    text = (samples / "ascend" / TRUNCATED_ASCEND).read_text()
    with pytest.raises(ValueError, match="truncated"):
        npu_smi.parse_table(text)
    (chip,) = npu_smi.parse_table(f"{text.rstrip()} |\n+===+\n").chips
    assert (chip.name, chip.memory_mib, chip.health) == ("Ascend950PR", 131072, "OK")


@pytest.mark.parametrize(
    ("name", "physical_ids", "addresses", "pci_id", "resources"),
    [
        ("info_310_21.0.4.txt", [3, 4, 5, 6], ["89", "8a", "8b", "8c"], "0xd100", {"huawei.com/Ascend310": 4}),
        ("info_310p3-duo_25.0.rc1.1.txt", [0, 1], ["83", "83"], "0xd500", {"huawei.com/Ascend310P": 2}),
        ("info_a3_25.2.0.txt", [0, 1, 2, 3], ["9c", "9e", "37", "39"], "0xd803", {"huawei.com/Ascend910": 4}),
        ("info_310b4_23.0.0_alarm.txt", [0], [], None, {"huawei.com/Ascend310": 0}),
    ],
)
def test_ascend_scan_maps_chips_to_resources_and_addresses(
    samples, machine, name, physical_ids, addresses, pci_id, resources
):
    node = machine()
    for bus in addresses:
        node.add_card(f"0000:{bus}:00.0", "0x19e5", pci_id, "0x120000", "driver")
    node.write_files({f"/dev/davinci{number}": "" for number in [*physical_ids, "_manager"]})
    node.write_files(
        {"/usr/local/Ascend/driver/version.info": (samples / "ascend/version.info_24.1.rc1.txt").read_text()}
    )
    node.install_tool("/usr/local/bin/npu-smi", f"cat '{samples}/ascend/{name}'")
    facts = node.get_facts()
    assert (facts["resources"], facts["drivers"]["ascend"]["version"]) == (resources, "24.1.rc1")
    assert [device["pci"][5:7] for device in facts["devices"] if device["pci"]] == addresses


def test_ascend_product_parser_reads_product_type(samples):
    assert npu_smi.parse_product((samples / "ascend/info-t-product_310p-duo.txt").read_text()) == "Atlas 300I Duo"


@pytest.mark.parametrize(
    ("card", "tool", "capture", "status"),
    [
        (("ascend", "910"), "/usr/local/bin/npu-smi", "ascend/error_dcmi-8005.txt", 0),
        (("cambricon", "MLU370"), "/usr/bin/cnmon", "cambricon/error_no-driver.txt", 255),
        (("nvidia", "H100"), "/usr/bin/nvidia-smi", "nvidia/h100-host/smi-bad-field.txt", 2),
    ],
)
def test_scan_is_incomplete_when_tool_prints_error(samples, machine, card, tool, capture, status):
    node = machine(*card, 2)
    node.install_tool(tool, f"cat '{samples / capture}'; exit {status}")
    facts = node.get_facts()
    assert (len(facts["devices"]), facts["complete"]) == (2, False)
    assert (samples / capture).read_text().strip() in facts["problems"][0]["message"]


@pytest.mark.parametrize("name", ENFLAME)
def test_enflame_table_parser_reads_models_and_memory(samples, name):
    version, model, memory = ENFLAME[name]
    expected = {f"0000:{bus}:00.0": (model, size, (None, ()), None) for bus, size in memory.items()}
    assert efsmi.parse_table((samples / "enflame" / name).read_text(encoding="utf-8")) == (version, expected)


def test_enflame_query_parser_reads_health(samples):
    report = efsmi.parse_query((samples / "enflame/efsmi-q_s60g_1.7.2.3.txt").read_text())
    assert report == ("1.7.2.3", {"0000:01:00.0": ("S60G", 49152, (True, ()), "A000000000001")})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mlu270-f4_1.19.5", {"0000:02:00.0": ("MLU270-F4", 16384, "v4.9.9", (), "000000000003")}),
        ("mlu370-s4_5.10.13", {"0000:86:00.0": ("MLU370-S4", 23365, "v5.10.13", (), "000000000001")}),
    ],
)
def test_cambricon_info_parser_reads_models_and_versions(samples, name, expected):
    assert cnmon.parse_info((samples / f"cambricon/cnmon-info_{name}.txt").read_text()) == expected


def test_cambricon_scan_reads_models_and_nodes_from_procfs(samples, machine):
    node = machine()
    buses = re.findall(r"(\w\w):00\.0", (samples / "cambricon/lspci-nn_mlu590.txt").read_text())
    files = re.split(r"(?=Device name)", (samples / "cambricon/proc-information-grep_mlu590.txt").read_text())[1:]
    for number, (bus, text) in enumerate(zip(buses, files)):
        node.add_card(f"0000:{bus}:00.0", "0xcabc", "0x0590", "0x120000", "cambricon-pci-drv")
        node.write_files(
            {f"/proc/driver/cambricon/mlus/0000:{bus}:00.0/information": text, f"/dev/cambricon_dev{number}": ""}
        )
    devices = node.get_facts()["devices"]
    assert sorted((device["model"], *device["nodes"]) for device in devices) == [
        ("MLU590-M9", f"/dev/cambricon_dev{n}") for n in range(8)
    ]


@pytest.mark.parametrize(
    ("name", "count", "card_count", "pci_id", "compute_unit_count", "memory"),
    [
        ("kfd_vega10", 2, 1, 0x6860, 64, {16368}),
        ("kfd_mi210_two-hives", 8, 8, 0x740F, 104, {None}),
        ("kfd_mi308x_partitioned.json", 32, 8, 0x74A2, 20, {49152, 49136}),
        ("kfd_mi300x_cpx.json", 63, 8, 0x74A1, 38, {None}),
    ],
)
def test_amd_scan_reads_partitions_and_hives_from_kfd(
    samples, machine, name, count, card_count, pci_id, compute_unit_count, memory
):
    source, node = samples / "amd" / name, machine()
    if source.is_dir():
        files = {path.relative_to(source): path.read_text() for path in source.rglob("*") if path.is_file()}
    else:
        files = json.loads(source.read_text())
    node.write_files({f"/sys/class/kfd/kfd/topology/{path}": text for path, text in files.items()})
    kfd_nodes = kfd.read_kfd_nodes(node.host)
    assert [(kfd_node.device_id, kfd_node.compute_unit_count) for kfd_node in kfd_nodes] == [
        (pci_id, compute_unit_count)
    ] * count
    assert ({kfd_node.memory_mib for kfd_node in kfd_nodes}, len({kfd_node.slot for kfd_node in kfd_nodes})) == (
        memory,
        card_count,
    )
    if name != "kfd_vega10":  # whose second GPU is a copy of the first, including its address
        for slot in {kfd_node.slot for kfd_node in kfd_nodes}:
            node.add_card(f"{slot}.0", "0x1002", hex(pci_id), "0x038000", "amdgpu")
        node.write_files({"/dev/kfd": "", **{f"/dev/dri/renderD{kfd_node.render_minor}": "" for kfd_node in kfd_nodes}})
        devices = node.get_facts()["devices"]
        assert len({device["id"] for device in devices if device["health"] == "healthy"}) == count
    if "hives" in name:
        assert len({device["link_group"] for device in devices}) == 2


@pytest.mark.parametrize(
    ("name", "strategy", "slices"),
    [("", "none", []), ("-mig-single", "single", ["1g.10gb"]), ("-mig-mixed", "mixed", ["1g.10gb"])],
)
def test_gfd_labels_include_all_upstream_keys(samples, machine, name, strategy, slices):
    lines = (samples / f"nvidia/gfd/expected-output{name}.txt").read_text().split()
    patterns = [line.partition("=")[0] for line in lines]
    keys = [
        key
        for key in machine("nvidia", "H100", slices=slices).get_facts(mig_strategy=strategy)["labels"]
        if key.startswith("nvidia.com/")
    ]
    assert [pattern for pattern in patterns if not any(re.fullmatch(pattern, key) for key in keys)] == []


def test_gfd_labels_match_published_labels_with_mig_disabled(samples, machine):
    published = json.loads((samples / "nvidia/mig/mig-node-labels.json").read_text())
    labels = machine("nvidia", "H100").get_facts(mig_strategy="single")["labels"]
    names = ("gpu.count", "gpu.memory", "gpu.product", "gpu.replicas", "gpu.family", "mig.capable", "mig.strategy")
    assert [labels[f"nvidia.com/{name}"] for name in names] == [published[f"nvidia.com/{name}"] for name in names]


def test_nvlink_parser_finds_no_group_for_single_gpu(samples):
    assert smi_parser.parse_nvlink_groups((samples / "nvidia/h100-host/smi-topo-m.txt").read_text()) == {}
