"""The PCIe checks judge only the card's own path."""

import re

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._scan import pcie_link
from ansible_collections.accel.k8s.plugins.module_utils._system import pci
from lab.hardware.model import Link, build_attribute_files

ROOT_PORT, UPSTREAM_PORT, DOWNSTREAM_PORT, CARD = "0000:00:01.0", "0000:01:00.0", "0000:02:00.0", "0000:03:00.1"


def add_function(node, path, **attributes):
    directory = f"/sys/devices/pci0000:00/{'/'.join(path)}"
    node.write_files(
        {**build_attribute_files(directory, attributes), f"{pci.DEVICES_DIRECTORY}/{path[-1]}": Link(directory)}
    )


def find_width_messages(node, vendor_id=0x10DE):
    functions = pci.list_functions(node.host, {vendor_id})
    return [fault.message for function in functions for fault in pcie_link.find_faults(node.host, function)]


@pytest.mark.parametrize(
    ("widths", "port_vendor", "expected"),
    [
        ([(16, 16), (8, 16)], "0x8086", [f"{ROOT_PORT} and {CARD} has 8 of 16"]),
        ([(4, 8), (4, 16)], "0x8086", [f"{ROOT_PORT} and {CARD} has 4 of 8"]),
        ([(8, 8), (8, 16)], "0x8086", []),
        ([(8, 16), (8, 8)], "0x8086", []),
        ([(8, 32), (8, 16)], "0x1b36", []),
        ([(0, 0), (8, 16)], "0x8086", []),
        ([(16, 16), (0, 16)], "0x8086", []),
        ([(16, 16), (63, 255)], "0x8086", []),
        ([(8, 16)], "0x8086", []),
        ([(4, 16), (4, 16), (16, 16), (16, 16)], "0x8086", [f"{ROOT_PORT} and {UPSTREAM_PORT} has 4 of 16"]),
        ([(16, 16), (16, 16), (8, 16), (8, 8)], "0x8086", []),
    ],
    ids=str,
)
def test_width_is_compared_with_lesser_maximum_of_both_ends(machine, widths, port_vendor, expected):
    node, path = machine(), [*(ROOT_PORT, UPSTREAM_PORT, DOWNSTREAM_PORT)[: len(widths) - 1], CARD]
    for depth, (width, max_width) in enumerate(widths, 1):
        vendor = "0x10de" if depth == len(path) else port_vendor
        add_function(node, path[:depth], vendor=vendor, current_link_width=width, max_link_width=max_width)
    assert find_width_messages(node) == [f"the PCIe link between {text} lanes" for text in expected]


def test_captured_server_with_downgraded_links_has_no_fault(samples, machine):
    node, paths_by_bus, gpu_paths = machine(), {}, []
    for section in (samples / "rdma/lspci-vvv_8xh100.txt").read_text().strip().split("\n\n"):
        address = f"0000:{section.split()[0]}"
        path = [*paths_by_bus.get(address[5:7], ()), address]
        if bus := re.search(r"secondary=(\w\w)", section):
            paths_by_bus[bus[1]] = path
        if len(widths := re.findall(r"Lnk(?:Cap|Sta):.*Width x(\d+)", section)) == 2:
            is_gpu = "3D controller: NVIDIA" in section
            gpu_paths += [path] * is_gpu
            vendor = "0x10de" if is_gpu else "0x8086"
            add_function(node, path, vendor=vendor, max_link_width=widths[0], current_link_width=widths[1])
    assert [len(path) > 2 for path in gpu_paths] == [True] * 8
    assert find_width_messages(node) == []
    add_function(node, gpu_paths[0], current_link_width=8)
    assert len(find_width_messages(node)) == 1


def test_radeon_card_may_turn_lanes_off(machine):
    node = machine("amd", "MI210", root_ports=True)
    node.control_hardware("card", 0, "pcie-link-width")
    assert node.get_facts()["codes"] == ["device-warning"]
    node.write_files({f"{pci.DEVICES_DIRECTORY}/0000:1a:00.0/device": "0x744c"})
    assert node.get_facts()["codes"] == []


@pytest.mark.parametrize(
    ("file_name", "content", "expected"),
    [
        ("aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 10\n", [("pcie-aer-fatal", "error")]),
        ("../aer_dev_fatal", "SDES 1\nTOTAL_ERR_FATAL 1\n", [("pcie-aer-fatal", "warning")]),
        ("../aer_dev_nonfatal", "UnsupReq 1\nTOTAL_ERR_NONFATAL 1\n", []),
        ("aer_dev_correctable", "BadTLP 9\nTOTAL_ERR_COR 9\n", []),
        ("aer_dev_fatal", "unreadable", []),
    ],
)
def test_only_fatal_aer_error_of_card_is_an_error(machine, file_name, content, expected):
    node = machine("amd", "MI210", 2, root_ports=True)
    node.host.path(f"{pci.DEVICES_DIRECTORY}/0000:1a:00.0/{file_name}").write_text(content)
    devices = sorted(node.get_scan_result().devices, key=lambda device: device.pci)
    assert [[(fault.code, fault.severity) for fault in device.faults] for device in devices] == [expected, []]
