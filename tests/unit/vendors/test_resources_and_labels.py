"""Each vendor's partitions, resource names and labels."""

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._registry.spec import TIMESTAMP_LABELS
from ansible_collections.accel.k8s.plugins.module_utils._vendors.ascend.vnpu_devices import format_template_suffix
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.smi_parser import parse_nvlink_groups

MIXED = ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
H100_CARD = {"vendor": "nvidia", "model": "H100"}


def filter_labels(prefix, facts):
    return {key.removeprefix(prefix): value for key, value in facts["labels"].items() if key.startswith(prefix)}


def test_mig_strategy_none_advertises_physical_gpus(machine):
    facts = machine("nvidia", "H100", 2, slices=MIXED).get_facts()
    assert facts["resources"] == {"nvidia.com/gpu": 2}
    assert "nvidia.com/mig.strategy" not in facts["labels"]


def test_mig_strategy_mixed_advertises_resource_per_profile(machine):
    facts = machine({**H100_CARD, "slices": MIXED}, H100_CARD).get_facts(mig_strategy="mixed")
    assert facts["resources"] == {
        "nvidia.com/gpu": 1,
        "nvidia.com/mig-1g.10gb": 2,
        "nvidia.com/mig-2g.20gb": 1,
        "nvidia.com/mig-3g.40gb": 1,
    }
    assert facts["devices"][0]["nodes"] == [
        "/dev/nvidia1",
        "/dev/nvidia-caps/nvidia-cap156",
        "/dev/nvidia-caps/nvidia-cap157",
    ]
    assert filter_labels("nvidia.com/gpu.", facts).items() >= {"count": "2", "replicas": "1", "memory": "81559"}.items()
    assert (
        filter_labels("nvidia.com/mig-3g.40gb.", facts).items()
        >= {"count": "1", "memory": "40448", "slices.gi": "3"}.items()
    )


def test_mig_strategy_single_advertises_instances_as_gpus(machine):
    facts = machine("nvidia", "H100", 2, slices=["1g.10gb"] * 7).get_facts(mig_strategy="single")
    assert facts["resources"] == {"nvidia.com/gpu": 14}
    expected = {
        "product": "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb",
        "count": "14",
        "memory": "9984",
        "multiprocessors": "16",
    }
    assert filter_labels("nvidia.com/gpu.", facts).items() >= expected.items()


@pytest.mark.parametrize("cards", [[{**H100_CARD, "slices": MIXED}], [{**H100_CARD, "slices": ["1g.10gb"]}, H100_CARD]])
def test_mig_strategy_single_advertises_nothing_when_profiles_differ(machine, cards):
    facts = machine(*cards).get_facts(mig_strategy="single")
    assert facts["resources"] == {"nvidia.com/gpu": 0}
    assert "mig-invalid" in facts["codes"]
    assert (
        filter_labels("nvidia.com/gpu.", facts).items()
        >= {"product": "NVIDIA-H100-80GB-HBM3-MIG-INVALID", "count": "0"}.items()
    )


def test_partitioned_gpu_is_unhealthy_when_tool_fails(machine):
    node = machine("nvidia", "H100", slices=MIXED)
    node.control_hardware("tool", "nvidia", "fail")
    assert node.get_facts(mig_strategy="mixed")["resources"] == {"nvidia.com/gpu": 0}


@pytest.mark.parametrize(
    ("rename", "resource", "product"),
    [(None, "nvidia.com/gpu", "Tesla-T4-SHARED"), ("nvidia.com/gpu.shared", "nvidia.com/gpu.shared", "Tesla-T4")],
)
def test_gfd_labels_describe_time_slicing(machine, rename, resource, product):
    facts = machine("nvidia", "T4", 2).get_facts(
        sharing=[{"resource": "nvidia.com/gpu", "replicas": 4, "rename": rename}]
    )
    assert facts["resources"] == {resource: 8}
    expected = {"product": product, "count": "2", "replicas": "4", "sharing-strategy": "time-slicing"}
    assert filter_labels("nvidia.com/gpu.", facts).items() >= expected.items()


def test_labels_describe_smallest_model_in_any_order(machine):
    cards = [{**H100_CARD, "count": 2}, {"vendor": "nvidia", "model": "T4"}, {"vendor": "nvidia", "model": "V100"}]
    one, other = (machine(*order).get_facts() for order in (cards, cards[::-1]))
    assert {key for key, _ in one["labels"].items() ^ other["labels"].items()} <= set(TIMESTAMP_LABELS.keys)
    assert (
        filter_labels("nvidia.com/gpu.", one).items()
        >= {"product": "Tesla-T4", "count": "1", "memory": "15360", "family": "volta"}.items()
    )
    assert filter_labels("accel.node/", one) == {
        "present": "true",
        "vendor": "nvidia",
        "model": "mixed",
        "count": "4",
        "memory": "15360",
    }


def test_gfd_labels_describe_vgpu_guest(machine):
    node = machine("nvidia", "T4")
    config = bytearray(256)
    config[0x34], config[0x60:0x62] = 0x60, b"\x01\x68"
    config[0x68:0x86] = (
        b"\x09\x00\x1eVF" + b"\x01\x03\x00" + b"\x00\x16" + b"460.16".ljust(10, b"\0") + b"r460_00".ljust(10, b"\0")
    )
    node.write_files({"/sys/bus/pci/devices/0000:1a:00.0/config": bytes(config)})
    assert filter_labels("nvidia.com/vgpu.", node.get_facts()) == {
        "present": "true",
        "host-driver-version": "460.16",
        "host-driver-branch": "r460_00",
    }


@pytest.mark.parametrize(
    ("state", "expected_count", "codes"),
    [("Completed", 1, []), ("In Progress", 0, ["device-unhealthy", "fabric-not-ready"])],
)
def test_gpu_behind_nvswitch_is_unhealthy_until_fabric_is_ready(machine, state, expected_count, codes):
    node = machine("nvidia", "H100")
    node.control_hardware("card", 0, "fabric-not-ready")
    edit_report(node, f"s|In Progress|{state}|")
    node.write_files({"/proc/driver/nvidia-nvswitch/devices/0000:07:00.0/information": ""})
    facts = node.get_facts()
    assert (facts["resources"]["nvidia.com/gpu"], facts["codes"], facts["drivers"]["nvidia"]["nvswitches"]) == (
        expected_count,
        codes,
        1,
    )


def test_nvlink_parser_groups_transitively_connected_gpus():
    rows = [
        "GPU0\t X \tSYS\tNV1\tSYS",
        "GPU1\tSYS\t X \tNV2\tSYS",
        "GPU2\tNV1\tNV2\t X \tSYS",
        "GPU3\tSYS\tSYS\tSYS\t X ",
    ]
    assert parse_nvlink_groups("\n".join(rows)) == {0: 0, 1: 0, 2: 0}


def test_ascend_mixed_insertion_advertises_resource_per_product(machine):
    node = machine(
        *({"vendor": "ascend", "model": model} for model in ("Atlas 300I Pro", "Atlas 300V", "Atlas 300V Pro"))
    )
    assert node.get_facts()["resources"] == {"huawei.com/Ascend310P": 3}
    facts = node.get_facts(mixed_insertion=True)
    assert facts["resources"] == {f"huawei.com/Ascend310P-{product}": 1 for product in ("IPro", "V", "VPro")}
    assert facts["labels"]["accelerator"] == "huawei-Ascend310P"


def test_vnpus_replace_their_chip(machine):
    card = {"vendor": "ascend", "model": "Atlas 300I Pro"}
    scan_result = machine({**card, "slices": ["vir02", "vir02_1c"]}, card).get_scan_result()
    assert scan_result.resources == {
        "huawei.com/Ascend310P": 1,
        "huawei.com/Ascend310P-2c": 1,
        "huawei.com/Ascend310P-2c.1cpu": 1,
    }
    assert (scan_result.devices[1].id, scan_result.devices[1].node_aliases) == (
        "Ascend310P-2c-116-1",
        {"/dev/vdavinci116": "/dev/davinci116"},
    )


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("vir16", "16c"),
        ("vir04_3c_ndvpp", "4c.3cpu.ndvpp"),
        ("vir10_3c_16g_nm", "10c.3cpu.16g.ndvpp"),
        ("vir10_4c_16g_m", "10c.4cpu.16g.dvpp"),
    ],
)
def test_vnpu_template_maps_to_resource_suffix(template, name):
    assert format_template_suffix(template) == name


def test_ascend_device_has_no_address_when_ids_mismatch(machine):
    node = machine("ascend", "910", 2)
    for old, new in ((0, 4), (1, 5)):
        (node.root / f"dev/davinci{old}").rename(node.root / f"dev/davinci{new}")
    devices = node.get_facts()["devices"]
    assert [(device["id"], device["pci"], device["memory_mib"]) for device in devices] == [
        ("Ascend910-4", None, 32768),
        ("Ascend910-5", None, 32768),
    ]


def test_enflame_memory_label_rounds_down_to_gibibytes(machine):
    facts = machine("enflame", "S60").get_facts()
    assert (facts["devices"][0]["memory_mib"], facts["labels"]["enflame.com/gcu.memory"]) == (49120, "48128")


def test_vgcus_replace_their_cards(machine):
    facts = machine("enflame", "T10", slices=["vgcu"] * 4).get_facts()
    assert facts["resources"] == {"enflame.com/vgcu": 4}
    assert filter_labels("enflame.com/gcu.", facts) == {}
    assert facts["labels"]["enflame.com/vgcu.memory"] == "4096"


def test_amd_partitions_are_separate_devices(machine):
    facts = machine("amd", "MI300X", 2, slices=["cpx"] * 8).get_facts()
    assert facts["resources"] == {"amd.com/gpu": 16}
    assert len({node for device in facts["devices"] for node in device["nodes"]}) == 32
    assert (
        filter_labels("amd.com/gpu.", facts).items() >= {"cu-count": "38", "vram": "24G", "device-id": "74a1"}.items()
    )


def test_amd_gpu_is_unhealthy_with_uncorrectable_errors(machine):
    node = machine("amd", "MI210", 2)
    node.write_files({"/sys/bus/pci/devices/0000:1a:00.0/ras/umc_err_count": "ue: 2\nce: 9\n"})
    node.write_files({"/sys/bus/pci/devices/0000:1d:00.0/ras/umc_err_count": "ue: 0\nce: 9\n"})
    assert [device["health"] for device in node.get_facts()["devices"]] == ["unhealthy", "healthy"]


def test_pci_labels_are_opt_in(machine):
    node = machine("nvidia", "H100")
    assert filter_labels("feature.node.kubernetes.io/", node.get_facts()) == {}
    assert filter_labels("feature.node.kubernetes.io/", node.get_facts(pci_labels=True)) == {
        "pci-0302_10de.present": "true",
        "pci-10de.present": "true",
    }


def edit_report(node, script):
    (node.root / "usr/bin/nvidia-smi").rename(node.root / "smi")
    node.install_tool("/usr/bin/nvidia-smi", f"'{node.root}/smi' \"$@\" | sed '{script}'")


def test_mig_strategy_none_includes_capability_nodes_of_all_instances(machine):
    assert len(machine("nvidia", "H100", slices=MIXED).get_facts()["devices"][0]["nodes"]) == 1 + 2 * len(MIXED)


@pytest.mark.parametrize("strategy", ["none", "single", "mixed"])
def test_gpu_in_mig_mode_is_unhealthy_without_instances(machine, strategy):
    node = machine("nvidia", "H100")
    edit_report(node, "s/Disabled/Enabled/")
    facts = node.get_facts(mig_strategy=strategy)
    assert (facts["resources"], facts["codes"]) == ({"nvidia.com/gpu": 0}, ["mig-invalid"])


def test_fabric_check_requires_fabric_manager_without_fabric_state(machine):
    node = machine("nvidia", "A100")
    node.write_files({"/proc/driver/nvidia-nvswitch/devices/0000:07:00.0/information": ""})
    assert node.get_facts()["codes"] == ["fabric-not-ready"]
    node.write_files({"/proc/77/comm": "nv-fabricmanage\n"})
    assert node.get_facts()["codes"] == []


def test_gfd_revision_label_is_empty_for_two_part_version(machine):
    node = machine("nvidia", "T4")
    node.write_files({"/sys/module/nvidia/version": "595.80\n"})
    assert filter_labels("nvidia.com/cuda.driver-version.", node.get_facts()) == {
        "major": "595",
        "minor": "80",
        "revision": "",
        "full": "595.80",
    }
