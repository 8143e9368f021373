import re
from dataclasses import replace

import pytest
from ansible_collections.accel.k8s.agent.config import AgentConfig, validate_metrics_config
from ansible_collections.accel.k8s.agent.metrics import sample, text_format
from ansible_collections.accel.k8s.agent.snapshot import DeviceSnapshot
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import MetricsConfig
from ansible_collections.accel.k8s.plugins.module_utils._backend.scan_context import ScanContext, ToolResult, ToolRunner
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device, Fault
from ansible_collections.accel.k8s.plugins.module_utils._model.settings import ScanSettings
from ansible_collections.accel.k8s.plugins.module_utils._registry.metrics import METRICS_BACKENDS
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings


def create_snapshot(node, **options):
    scan_result = node.get_scan_result(**options)
    devices = [device for device in scan_result.devices if device.device_nodes]
    return DeviceSnapshot(
        AgentConfig("", parse_scan_settings(options), 30, None), scan_result, devices, scan_result.problems, {}
    )


def parse_series(snapshot, last_sample):
    """Return the labels and value of each series, by name without dcgm-exporter's prefix."""
    lines = re.findall(
        r"^(?:DCGM_FI_DEV_)?(\w+)\{(.*)\} (\S+)$",
        text_format.render_metrics(snapshot, last_sample).decode(),
        re.MULTILINE,
    )
    assert len({line[:2] for line in lines}) == len(lines)
    series = {}
    for name, labels, value in lines:
        series.setdefault(name, []).append(
            {**dict(re.findall(r'(\w+)="((?:\\.|[^"])*)"', labels)), "value": float(value)}
        )
    return series


@pytest.mark.parametrize(
    ("path", "card", "expected", "absent"),
    [
        ("nvidia/h100-host/smi-q-x.xml", "0000:00:06.0", {"POWER_USAGE": 71.21, "FB_FREE": 81079, "GPU_TEMP": 34, "SM_CLOCK": 345, "GPU_UTIL": 0, "ECC_DBE_VOL_TOTAL": 0}, []),
        ("nvidia/smi-xml/t4.xml", None, {"POWER_USAGE": 33.51}, ["MEMORY_TEMP", "ROW_REMAP_FAILURE"]),
        ("nvidia/smi-xml/telegraf-a10g.xml", None, {"POWER_USAGE": 25.58}, []),
        ("nvidia/smi-xml/telegraf-a100-sxm4-v12.xml", None, {"POWER_USAGE": 67.03}, ["GPU_UTIL"]),
        ("ascend/info_a3_25.2.0.txt", (1, 1), {"GPU_TEMP": 38, "FB_USED": 10568, "FB_FREE": 54968, "GPU_UTIL": 0}, ["POWER_USAGE"]),
        ("ascend/info_310_20.2.0.txt", (215, 3), {"GPU_TEMP": 55, "POWER_USAGE": 12.8, "FB_USED": 2703}, []),
        ("ascend/info_310b4_23.0.0_alarm.txt", (0, 0), {"GPU_TEMP": 65}, ["POWER_USAGE"]),
        ("cambricon/cnmon-info_mlu370-s4_5.10.13.txt", "0000:86:00.0", {"GPU_TEMP": 74, "GPU_UTIL": 18, "FB_USED": 445, "POWER_USAGE": 42}, ["ECC_SBE_VOL_TOTAL"]),
        ("cambricon/cnmon-info_mlu270-f4_1.19.5.txt", "0000:02:00.0", {"GPU_TEMP": 47, "ECC_SBE_VOL_TOTAL": 0}, ["MEMORY_TEMP"]),
        ("enflame/efsmi-q_s60g_1.7.2.3.txt", "0000:01:00.0", {"FB_USED": 0, "FB_FREE": 48022}, ["GPU_TEMP", "POWER_USAGE"]),
    ],
)  # fmt: skip
def test_read_metrics_parses_captured_output(samples, path, card, expected, absent):
    text, vendor = (samples / path).read_text(), path.partition("/")[0]

    class CapturedToolRunner(ToolRunner):
        def run_query(self, query, timeout):
            return ToolResult(text, query.parse(text))

    device = Device("card", vendor, "", memory_mib=65536)
    if isinstance(card, tuple):
        device.details = dict(zip(("npu", "chip"), card))
    else:
        device.pci = card or re.search(r'<gpu id="0000(.*?)"', text)[1].lower()
    reading = METRICS_BACKENDS[vendor].read_metrics(
        ScanContext(None, ScanSettings(), CapturedToolRunner(None), 0), [device], []
    )["card"]
    assert {name: reading.get(name) for name in (*expected, *absent)} == {**expected, **dict.fromkeys(absent)}


def test_each_card_is_reported_once_when_partitioned(machine):
    node = machine(
        {"vendor": "nvidia", "model": "H100", "slices": ["3g.40gb"] * 2},
        {"vendor": "ascend", "model": "Atlas 300I Pro", "slices": ["vir02", "vir04"]},
        {"vendor": "enflame", "model": "T10", "slices": ["vgcu"] * 4},
        {"vendor": "cambricon", "model": "MLU370"},
        {"vendor": "amd", "model": "MI300X", "slices": ["dpx"] * 2},
        {"vendor": "intel", "model": "Flex 170"},
    )
    snapshot = create_snapshot(node, mig_strategy="mixed")
    series = parse_series(snapshot, sample.take_sample(node.host, snapshot, sample.Sample()))
    temperatures = sorted((entry["vendor"], entry["value"]) for entry in series["GPU_TEMP"])
    assert temperatures == [
        ("amd", 45),
        ("ascend", 43),
        ("cambricon", 74),
        ("enflame", 41),
        ("intel", 48),
        ("nvidia", 50),
    ]
    memory = [(entry["GPU_I_ID"], entry["value"]) for entry in series["FB_USED"] if entry["vendor"] == "nvidia"]
    assert memory == [("2", 12), ("1", 12)]
    assert [entry["value"] for entry in series["ECC_SBE_VOL_TOTAL"] if entry["vendor"] == "ascend"] == [3]
    assert len(series["accel_device_healthy"]) == 2 + 2 + 4 + 1 + 2 + 1


def test_power_is_derived_from_energy_counter(machine):
    node = machine("intel", "Flex 170")
    snapshot = create_snapshot(node)
    first = sample.take_sample(node.host, snapshot, sample.Sample())
    assert "POWER_USAGE" not in parse_series(snapshot, first)
    next(node.root.glob("sys/bus/pci/devices/*/hwmon/*/energy1_input")).write_text(str(9_000_000 + 50_000_000_000))
    second = sample.take_sample(node.host, snapshot, replace(first, timestamp=first.timestamp - 1000))
    assert parse_series(snapshot, second)["POWER_USAGE"][0]["value"] == pytest.approx(50, abs=0.1)


def test_xpu_smi_supplements_sysfs(machine, samples):
    node = machine("intel", "Flex 170")
    node.install_tool(
        "/usr/bin/xpu-smi", f"cd {samples}/intel; [ $1 = stats ] && cat stats.txt || sed s/:4d:/:1a:/ discovery-j.json"
    )
    (reading,) = sample.take_sample(node.host, create_snapshot(node), sample.Sample()).readings.values()
    expected = {
        "GPU_UTIL": 0,
        "FB_USED": 24,
        "FB_FREE": 14224,
        "GPU_TEMP": 41,
        "ECC_DBE_VOL_TOTAL": 0,
        "MEMORY_TEMP": None,
    }
    assert {name: reading.get(name) for name in expected} == expected


def test_reading_names_sole_container_and_is_omitted_when_tool_fails(machine):
    node = machine("nvidia", "T4", 2)
    snapshot = create_snapshot(node, sharing=[{"resource": "nvidia.com/gpu", "replicas": 4}])
    first, second = (device.id for device in snapshot.devices)
    last_sample = sample.take_sample(node.host, snapshot, sample.Sample())
    allocated = [
        ("a/one", f"{first}::0"),
        ("a/one", f"{first}::1"),
        ("a/two", f"{second}::0"),
        ('b/"3"', f"{second}::1"),
    ]
    last_sample.allocations = [DeviceAllocation(pod, "nvidia.com/gpu", device, "main") for pod, device in allocated]
    series = parse_series(snapshot, last_sample)
    assert [entry.get("pod") for entry in series["GPU_UTIL"]] == ["one", None]
    assert [(entry["pod"], entry["value"]) for entry in series["accel_device_allocated"]] == [
        ("one", 2),
        ("two", 1),
        (r"\"3\"", 1),
    ]
    node.control_hardware("tool", "nvidia", "fail")
    series = parse_series(snapshot, sample.take_sample(node.host, snapshot, last_sample))
    assert ("GPU_UTIL" in series, series["accel_tool_up"][0]["value"]) == (False, 0)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (MetricsConfig("", 0, 30), "accel_metrics_port"),
        (MetricsConfig("", 1, 0), "accel_metrics_interval"),
        (MetricsConfig("eth0", 1, 1), "accel_metrics_address"),
    ],
)
def test_invalid_config_error_names_variable(metrics, message):
    with pytest.raises(AccelError, match=message):
        validate_metrics_config(metrics)


def test_chip_is_reported_once_with_mixed_insertion(machine):
    node = machine("ascend", "Atlas 300I Pro", 2)
    snapshot = create_snapshot(node, mixed_insertion=True)
    last_sample, allocated = sample.take_sample(node.host, snapshot, sample.Sample()), snapshot.devices[0]
    last_sample.allocations = [DeviceAllocation("a/one", allocated.resource, allocated.id, "main")]
    readings = parse_series(snapshot, last_sample)["GPU_UTIL"]
    assert [(entry["UUID"], entry.get("pod")) for entry in readings] == [
        (allocated.id, "one"),
        (snapshot.devices[1].id, None),
    ]
    assert {entry["gpu"] for entry in readings} == {"0", "1"}


def test_reading_also_has_name_and_unit_of_dcgm_exporter_4_9(machine):
    node = machine("nvidia", "H100")
    snapshot = create_snapshot(node)
    series = parse_series(snapshot, sample.take_sample(node.host, snapshot, sample.Sample()))
    expected = {
        "GPU_UTIL": 40,
        "GPU_UTIL_RATIO": 0.4,
        "FB_USED": 1000,
        "FB_USED_BYTES": 1048576000,
        "GPU_TEMP_CELSIUS": 50,
        "BOARD_POWER_WATTS": 71.21,
    }
    assert {name: series[name][0]["value"] for name in expected} == expected


@pytest.mark.parametrize(
    ("error_number", "expected"), [(79, [79]), (20034, []), (None, [])], ids=["Xid", "SXid", "other"]
)
def test_xid_metric_comes_from_structured_fault(machine, error_number, expected):
    snapshot = create_snapshot(machine("nvidia", "H100"))
    snapshot.devices[0].add_fault(Fault("device-unhealthy", "any text", error_number=error_number))
    assert [entry["value"] for entry in parse_series(snapshot, sample.Sample()).get("XID_ERRORS", [])] == expected


def test_each_fault_has_one_series_with_its_code(machine):
    snapshot = create_snapshot(machine("nvidia", "H100", 2))
    card = snapshot.devices[1]
    for message in ("first", "second"):
        card.add_fault(Fault("device-unhealthy", message, "error", "reset", error_number=119))
    card.add_fault(Fault("device-warning", "hot", "warning", "none"))
    keys = ("UUID", "serial", "code", "severity", "recovery_action", "error_number", "value")
    assert [tuple(map(entry.get, keys)) for entry in parse_series(snapshot, sample.Sample())["accel_device_fault"]] == [
        (card.id, card.serial, "device-unhealthy", "error", "reset", "119", 1),
        (card.id, card.serial, "device-warning", "warning", "none", None, 1),
    ]


@pytest.mark.parametrize("slices", [[], ["3g.40gb"] * 2], ids=["card", "partitions"])
def test_lost_card_keeps_its_identity_and_has_one_xid(machine, slices):
    node = machine({"vendor": "nvidia", "model": "H100", "slices": slices}, {"vendor": "nvidia", "model": "H100"})
    snapshot = create_snapshot(node, mig_strategy="mixed")
    before = parse_series(snapshot, sample.Sample())["accel_device_healthy"]
    faults = (Fault("device-lost", "it has vanished"), Fault("device-unhealthy", "Xid 79", error_number=79))
    address = min(device.pci for device in snapshot.devices)
    devices = [
        replace(item, faults=faults, device_nodes=[]) if item.pci == address else item for item in snapshot.devices
    ]
    node.control_hardware("card", 0, "lost")
    series = parse_series(replace(create_snapshot(node, mig_strategy="mixed"), devices=devices), sample.Sample())
    keys = ("UUID", "pci_bus_id", "serial", "gpu")
    assert [[entry[key] for key in keys] for entry in series["accel_device_healthy"]] == [
        [entry[key] for key in keys] for entry in before
    ]
    for name in ("XID_ERRORS", "XID_ERROR"):
        assert [(entry["gpu"], entry["err_code"], entry["value"]) for entry in series[name]] == [("0", "79", 79)]


def test_memory_capacity_is_sum_of_its_parts(machine):
    snapshot = create_snapshot(machine("nvidia", "H100"))
    readings = {snapshot.devices[0].id: {"FB_USED": 1, "FB_FREE": 2, "FB_RESERVED": 4}}
    series = parse_series(snapshot, sample.Sample(readings=readings))
    assert (series["FB_TOTAL"][0]["value"], series["FB_CAPACITY_BYTES"][0]["value"]) == (7, 7 << 20)
