"""No capture of a healthy device has a fault, and normal NVLink configurations have no warning."""

from xml.etree import ElementTree as ET

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend.scan_context import ScanContext
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device
from ansible_collections.accel.k8s.plugins.module_utils._vendors.ascend import npu_smi
from ansible_collections.accel.k8s.plugins.module_utils._vendors.cambricon import cnmon
from ansible_collections.accel.k8s.plugins.module_utils._vendors.enflame import efsmi
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia import smi_client, smi_parser
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.checks import nvlink
from lab.hardware.nvidia_replay import SECTION, convert_text_report

ACTIVE, INACTIVE = "\t Link 0: 25 GB/s\n", "\t Link 1: <inactive>\n"
ALL_INACTIVE = "NVML: Unable to retrieve NVLink information as all links are inActive\n"
MIG = "Nvlink queries are not supported for Devices in MIG mode\n"


def list_outputs(samples, pattern, command_prefix):
    """Return the files that match `pattern`, and each idle or loaded run of `command_prefix` in the transcripts."""
    outputs = [(path.name, path.read_text()) for path in samples.glob(pattern)]
    for path in samples.glob("nvidia/smi-transcripts/*"):
        sections = SECTION.findall(path.read_text())
        outputs += [(path.name, output) for command, output in sections if command.startswith(command_prefix)]
    return outputs


def test_nvidia_captures_have_no_fault(samples):
    reports = [(path.name, path.read_text()) for path in samples.glob("nvidia/**/*.xml") if "mock" not in path.name]
    for name, text in list_outputs(samples, "nvidia/*/*[.-]q.txt", "nvidia-smi -q"):
        reports.append((name, ET.tostring(convert_text_report(text), encoding="unicode")))
    results = [(name, gpu) for name, text in reports for gpu in smi_parser.parse_report(text).gpus.values()]
    for name, text in list_outputs(samples, "nvidia/*/*.query-gpu.txt", "nvidia-smi --query-gpu="):
        results += [(name, smi_client.evaluate_row(row)) for row in smi_parser.parse_query(text).values()]
    assert len(results) > 50
    assert [
        (name, *result.errors, *result.warnings) for name, result in results if result.errors or result.warnings
    ] == []


def test_captures_of_other_vendors_have_no_fault(samples):
    mlus = [
        mlu for path in samples.glob("cambricon/cnmon-info_*") for mlu in cnmon.parse_info(path.read_text()).values()
    ]
    assert {mlu.faults for mlu in mlus} == {()}
    gcus = [
        gcu for path in samples.glob("enflame/efsmi-q_*") for gcu in efsmi.parse_query(path.read_text()).gcus.values()
    ]
    assert {gcu.health for gcu in gcus} == {(True, ())}
    assert npu_smi.parse_error_codes((samples / "ascend/info-t-health_ok.txt").read_text()) == ()


def find_nvlink_messages(text, nvswitch_count=0):
    statuses = nvlink.parse_status(text)
    devices = [Device(uuid, "nvidia", "nvidia.com/gpu", "A100") for uuid in statuses]
    context = ScanContext(None, None, None, 0, driver_details={"nvswitches": nvswitch_count})
    nvlink.check_links(context, devices, statuses)
    return [fault.message for device in devices for fault in device.faults]


def test_nvlink_captures_have_no_fault(samples):
    outputs = list_outputs(samples, "nvidia/*/*.nvlink-status.txt", "nvidia-smi nvlink -s")
    statuses = {status for _name, text in outputs for status in nvlink.parse_status(text).values()}
    assert statuses == {(12, False), (18, False), (0, True), (0, False)}
    assert [name for name, text in outputs if find_nvlink_messages(text, nvswitch_count=4)] == []


@pytest.mark.parametrize(
    ("sections", "nvswitch_count", "active_counts"),
    [
        pytest.param([ACTIVE * 2, ACTIVE + INACTIVE], 0, [1], id="one link down"),
        pytest.param([ACTIVE * 2, ALL_INACTIVE], 4, [0], id="all links down behind a switch"),
        pytest.param([ACTIVE * 2, ACTIVE * 2, ALL_INACTIVE], 0, [], id="third card without a bridge"),
        pytest.param([ALL_INACTIVE, ALL_INACTIVE], 4, [], id="no links"),
        pytest.param([ACTIVE * 2 + INACTIVE, ACTIVE + INACTIVE * 2], 0, [], id="part of a mesh in a VM"),
        pytest.param([ACTIVE * 2, MIG], 4, [], id="MIG"),
    ],
)
def test_nvlink_is_down_only_beside_fully_linked_gpu(sections, nvswitch_count, active_counts):
    text = "".join(f"GPU {index}: A100 (UUID: GPU-{index})\n{section}" for index, section in enumerate(sections))
    expected = [f"only {count} of its 2 NVLinks are active" for count in active_counts]
    assert find_nvlink_messages(text, nvswitch_count) == expected
