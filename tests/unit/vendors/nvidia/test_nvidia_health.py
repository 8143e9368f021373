"""Each form in which nvidia-smi reports a fault, by driver branch, in a one-time scan and in the agent."""

import pytest
from ansible_collections.accel.k8s.agent.monitor.tool_cache import CachingToolRunner
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from ansible_collections.accel.k8s.plugins.module_utils._scan.scan import scan_host
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia import smi_client, smi_parser
from lab.hardware import nvidia
from lab.hardware.model import Link

GPU = "nvidia.com/gpu"
ADDRESSES = ("0000:1a:00.0", "0000:1d:00.0")
MEMORY = "<fb_memory_usage><total>81559 MiB</total></fb_memory_usage>"


def render_xml(values):
    """Render nested elements from `{"a/b": text}`."""
    children = {}
    for path, text in values.items():
        tag, _slash, rest = path.partition("/")
        children.setdefault(tag, {})[rest] = text
    return "".join(f"<{tag}>{inner.get('') or render_xml(inner)}</{tag}>" for tag, inner in children.items())


def render_report(*gpu_bodies, header="<cuda_version>12.2</cuda_version>"):
    gpus = (f'<gpu id="0000{ADDRESSES[index]}">{body}</gpu>\n' for index, body in enumerate(gpu_bodies))
    return f"<nvidia_smi_log>{header}\n{''.join(gpus)}</nvidia_smi_log>\n"


def set_report(node, text):
    """Make nvidia-smi print `text` as its XML report, and reject every query."""
    node.write_files({"/report.xml": text.encode("latin-1")})
    node.install_tool("/usr/bin/nvidia-smi", f'[ "$*" = "-q -x" ] && exec cat "{node.root}/report.xml"; exit 2')


def load_driver(node, version):
    node.control_hardware("module", "nvidia", f"version={version}")
    node.control_hardware("boot")


def get_health(scan_result):
    return [device.healthy for device in scan_result.devices]


def get_codes(scan_result):
    return sorted({problem.code for problem in scan_result.problems})


ECC = {"ecc_errors/volatile/dram_uncorrectable": "2"}
FABRIC = {"fabric/state": "Completed", "fabric/status": "Success"}
REASON = "clocks_event_reasons/clocks_event_reason"
DEPRECATED = "Requested functionality has been deprecated"
UNHEALTHY, DEGRADED = ["device-unhealthy"], ["gpu-degraded"]
XML_CASES = [
    ({"gpu_reset_status/reset_required": "Yes"}, UNHEALTHY, True),
    ({"gpu_reset_status/drain_and_reset_recommended": "Yes"}, UNHEALTHY, True),
    ({"gpu_reset_status/reset_required": DEPRECATED, "gpu_recovery_action": "None"}, [], False),
    *(
        ({"gpu_recovery_action": action}, UNHEALTHY, True)
        for action in ("Reset", "Reboot", "Drain P2P", "Drain and Reset", "PF FLR", "Bus Reset", "System Reboot")
    ),
    ({"gpu_recovery_action": "Recover IMEX Domain"}, DEGRADED, False),
    ({"gpu_recovery_action": "Unknown Error"}, DEGRADED, None),
    ({"temperature/gpu_temp": "GPU is lost"}, UNHEALTHY, True),
    ({"fan_speed": "GPU requires reset"}, UNHEALTHY, True),
    ({"performance_state": "Unknown Error"}, DEGRADED, False),
    ({"ecc_errors/volatile/sram_uncorrectable_parity": "Unknown Error"}, [], False),
    (ECC, UNHEALTHY, True),
    ({"ecc_errors/volatile/double_bit/total": "1"}, UNHEALTHY, True),
    ({**ECC, "gpu_recovery_action": "N/A"}, UNHEALTHY, True),
    ({**ECC, "gpu_recovery_action": "Reset"}, UNHEALTHY, True),
    ({**ECC, "gpu_recovery_action": "None", "remapped_rows/remapped_row_pending": "Yes"}, DEGRADED, False),
    ({**ECC, "gpu_reset_status/reset_required": "No"}, DEGRADED, False),
    ({"remapped_rows/remapped_row_failure": "Yes", "gpu_recovery_action": "None"}, UNHEALTHY, True),
    ({"retired_pages/pending_retirement": "Yes"}, DEGRADED, False),
    ({"retired_pages/pending_blacklist": "Yes"}, DEGRADED, False),
    ({"ecc_errors/aggregate/sram_threshold_exceeded": "Yes"}, DEGRADED, False),
    ({"ecc_errors/channel_repair_pending": "Yes"}, DEGRADED, False),
    ({"ecc_errors/tpc_repair_pending": "Yes"}, DEGRADED, False),
    ({"ecc_errors/unrepairable_memory": "Yes"}, DEGRADED, False),
    ({**FABRIC, "fabric/status": "Insufficient Resources"}, UNHEALTHY, False),
    ({**FABRIC, "fabric/health/route_unhealthy": "True"}, UNHEALTHY, False),
    ({**FABRIC, "fabric/health/summary": "Unhealthy"}, UNHEALTHY, False),
    ({**FABRIC, "fabric/health/summary": "Limited Capacity"}, DEGRADED, False),
    ({**FABRIC, "fabric/health/bandwidth": "Degraded"}, DEGRADED, False),
    ({**FABRIC, "fabric/health/route_recovery_in_progress": "True"}, DEGRADED, False),
    ({"vgpu_software_licensed_product/license_status": "Unlicensed"}, ["vgpu-unlicensed"], False),
    ({"vgpu_software_licensed_product/license_status": "Unlicensed (Restricted)"}, ["vgpu-unlicensed"], False),
    ({"vgpu_software_licensed_product/license_status": "Unlicensed (Unrestricted)"}, ["vgpu-unlicensed"], False),
    ({"vgpu_software_licensed_product/license_status": "Licensed (Expiry: N/A)"}, [], False),
]


@pytest.mark.parametrize(("values", "codes", "needs_reset"), XML_CASES, ids=str)
def test_xml_fault_affects_only_its_gpu(machine, values, codes, needs_reset):
    node = machine("nvidia", "H100", 2)
    set_report(node, render_report(MEMORY, MEMORY + render_xml(values)))
    for tool_runner in (None, CachingToolRunner(node.host)):
        scan_result = scan_host(node.host, parse_scan_settings({}), tool_runner)
        assert (get_health(scan_result), get_codes(scan_result)) == ([True, codes != UNHEALTHY], codes)
        assert [device.details["needs_reset"] for device in scan_result.devices] == [False, needs_reset]


@pytest.mark.parametrize(
    ("row", "is_faulty", "has_warning"),
    [
        ({"pstate": "[GPU requires reset]"}, True, False),
        ({"ecc.errors.uncorrected.volatile.total": "[GPU is lost]"}, True, False),
        ({"reset_status.reset_required": "Yes"}, True, False),
        ({"remapped_rows.failure": "1"}, True, False),
        ({"ecc.errors.uncorrected.volatile.sram": "1", "gpu_recovery_action": "[N/A]"}, True, False),
        ({"ecc.errors.uncorrected.volatile.total": "1", "gpu_recovery_action": "None"}, False, True),
        ({"ecc.errors.uncorrected.aggregate.sram.thresholdExceeded": "[Unknown Error]"}, False, False),
    ],
    ids=str,
)
def test_evaluate_row_applies_health_rules(row, is_faulty, has_warning):
    health = smi_client.evaluate_row(row)
    assert (bool(health.errors), health.needs_reset, bool(health.warnings)) == (is_faulty, is_faulty, has_warning)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"temperature/gpu_temp": "GPU is lost"}, [("device-lost", "error", "reboot")]),
        ({"fan_speed": "GPU requires reset"}, [("recovery-required", "error", "reset")]),
        ({"gpu_recovery_action": "Drain and Reset"}, [("recovery-required", "error", "reset")]),
        ({"gpu_recovery_action": "Drain P2P"}, [("recovery-required", "error", "inspect")]),
        ({"gpu_recovery_action": "Recover IMEX Domain"}, [("recovery-advised", "warning", "inspect")]),
        (
            {**ECC, "gpu_recovery_action": "Reboot"},
            [("ecc-uncorrectable", "error", "reboot"), ("recovery-required", "error", "reboot")],
        ),
        (
            {**ECC, "remapped_rows/remapped_row_failure": "Yes"},
            [("ecc-uncorrectable", "error", "reset"), ("row-remap-failed", "error", "inspect")],
        ),
        ({"fabric/state": "In Progress"}, [("fabric-not-ready", "error", "inspect")]),
        ({"ecc_errors/tpc_repair_pending": "Yes"}, [("repair-pending", "warning", "reset")]),
        ({"ecc_errors/unrepairable_memory": "Yes"}, [("memory-unrepairable", "warning", "inspect")]),
        ({f"{REASON}_sw_thermal_slowdown": "Active"}, [("thermal-slowdown", "warning", "inspect")]),
        *(({f"{REASON}_{name}": "Active"}, []) for name in ("gpu_idle", "sw_power_cap", "hw_slowdown")),
    ],
    ids=str,
)
def test_xml_fault_has_code_severity_and_recovery_action(machine, values, expected):
    node = machine("nvidia", "H100")
    set_report(node, render_report(MEMORY + render_xml(values)))
    (device,) = node.get_scan_result().devices
    assert [(fault.code, fault.severity, fault.recovery_action) for fault in device.faults] == expected


def scan_after_health_interval(node, tool_runner):
    tool_runner.refresh_results(10, all_queries=False)
    scan_result = scan_host(node.host, parse_scan_settings({}), tool_runner)
    tool_runner.evict_unused_entries()
    return scan_result


@pytest.mark.parametrize("version", ["470.256.02", "535.247.01", "570.211.01", "580.178.04"])
def test_agent_detects_fault_within_one_health_interval(machine, version):
    node = machine("nvidia", "H100", 2)
    load_driver(node, version)
    tool_runner = CachingToolRunner(node.host)
    assert get_health(scan_after_health_interval(node, tool_runner)) == [True, True]
    node.control_hardware("card", 1, "sick")
    scan_result = scan_after_health_interval(node, tool_runner)
    assert [(device.healthy, device.details["needs_reset"]) for device in scan_result.devices] == [
        (True, False),
        (False, True),
    ]


def test_agent_repeats_xml_report_when_health_query_is_rejected(machine):
    node = machine("nvidia", "H100", 2)
    set_report(node, render_report(MEMORY, MEMORY))
    tool_runner = CachingToolRunner(node.host)
    assert get_health(scan_after_health_interval(node, tool_runner)) == [True, True]
    set_report(node, render_report(MEMORY, MEMORY + "<gpu_recovery_action>Reset</gpu_recovery_action>"))
    assert get_health(scan_after_health_interval(node, tool_runner)) == [True, False]


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("GPU 0000:1D:00.0: GPU is lost.  Reboot the system to recover this GPU", "GPU is lost"),
        ("GPU0000:1D:00.0: Unknown Error", "Unknown Error"),
        ("GPU1: 0000:1D:00.0: Unknown Error", "Unknown Error"),
        ("gpu 00000000:1D:00.0: Unknown Error", "Unknown Error"),
    ],
)
def test_inaccessible_gpu_does_not_affect_other_gpu(machine, message, error):
    node = machine("nvidia", "H100", 2)
    tool_runner = CachingToolRunner(node.host)
    scan_after_health_interval(node, tool_runner)
    node.write_files({"/report.xml": render_report(MEMORY)})
    node.install_tool(
        "/usr/bin/nvidia-smi",
        f'[ "$*" = "-q -x -i {ADDRESSES[0]}" ] && exec cat "{node.root}/report.xml"\n'
        f"echo 'Unable to determine the device handle for {message}'; exit 15",
    )
    for scan_result in (node.get_scan_result(), scan_after_health_interval(node, tool_runner)):
        assert [(device.memory_mib, device.reason) for device in scan_result.devices] == [
            (81559, None),
            (None, f"nvidia-smi says: {error}"),
        ]
        assert get_codes(scan_result) == UNHEALTHY


def test_scan_marks_every_inaccessible_gpu(machine):
    node = machine("nvidia", "H100", 3)
    tool_runner = CachingToolRunner(node.host)
    scan_after_health_interval(node, tool_runner)
    node.write_files({"/report.xml": render_report(MEMORY)})
    node.install_tool(
        "/usr/bin/nvidia-smi",
        f'[ "$*" = "-q -x -i {ADDRESSES[0]}" ] && exec cat "{node.root}/report.xml"\n'
        'case "$*" in *" -i "*20:00*) bus=20;; *" -i "*) exit 2;; *) bus=1D;; esac\n'
        'echo "Unable to determine the device handle for GPU0000:$bus:00.0: Unknown Error"; exit 15',
    )
    for scan_result in (node.get_scan_result(), scan_after_health_interval(node, tool_runner)):
        assert [device.reason for device in scan_result.devices] == [None, *["nvidia-smi says: Unknown Error"] * 2]


END_PROCESSES = "</process_name></process_info></processes>"
START_PROCESSES = "<processes><process_info><process_name>"


@pytest.mark.parametrize(
    "process_name",
    [
        "\xff\x02\x1c\x00",
        "a & b < c &#0; ]]> <!--",
        "GPU is lost",
        "</nvidia_smi_log>",
        f"\nUnable to determine the device handle for GPU{ADDRESSES[0]}: Unknown Error\n",
        f"{END_PROCESSES}<gpu_recovery_action>Reset</gpu_recovery_action>{START_PROCESSES}",
        f"{END_PROCESSES}\n<gpu_recovery_action>Reset</gpu_recovery_action>\n{START_PROCESSES}",
        f'{END_PROCESSES}</gpu><gpu id="{ADDRESSES[1]}">{START_PROCESSES}',
        *(f'{END_PROCESSES}</gpu>\n<gpu id="{address}">{START_PROCESSES}' for address in ADDRESSES),
    ],
    ids=ascii,
)
def test_report_parser_ignores_process_names(process_name):
    body = f"{MEMORY}{START_PROCESSES}{process_name}{END_PROCESSES}"
    expected = smi_parser.parse_report(render_report(MEMORY, MEMORY))
    assert smi_parser.parse_report(render_report(body, body)) == expected


@pytest.mark.parametrize(
    "values",
    [
        {"driver_version": "620.70.06", "cuda_version": "13.5"},
        {"kmd_version": "620.70.06", "cuda_umd_version": "13.5"},
        {"driver_version": "620.70.06 [Deprecated]", "cuda_version": "13.5 [Deprecated; will be removed in CUDA 14.0]"},
        {"driver_version": "Deprecated", "kmd_version": "620.70.06", "cuda_version": "N/A", "cuda_umd_version": "13.5"},
    ],
)
def test_report_parser_reads_old_and_new_version_tags(values):
    assert smi_parser.parse_report(render_report(header=render_xml(values)))[:2] == ("620.70.06", "13.5")


@pytest.mark.parametrize(
    ("capability", "family"), [("10.3", "blackwell"), ("10.7", "rubin"), ("11.0", "blackwell"), ("12.1", "blackwell")]
)
def test_family_label_follows_compute_capability(machine, capability, family):
    node = machine("nvidia", "H100")
    (node.root / "usr/bin/nvidia-smi").rename(node.root / "smi")
    node.install_tool("/usr/bin/nvidia-smi", f"'{node.root}/smi' \"$@\" | sed 's/, 9\\.0/, {capability}/'")
    assert node.get_facts()["labels"]["nvidia.com/gpu.family"] == family


def install_libraries(node, version, libcuda_directory=nvidia.LIBRARY_DIRECTORY):
    node.write_files(nvidia.build_library_files(version=version))
    directories = {"libcuda.so.1": libcuda_directory, "libnvidia-ml.so.1": nvidia.LIBRARY_DIRECTORY}
    lines = (f"echo '{name} (libc6,x86-64) => {directory}/{name}'" for name, directory in directories.items())
    node.install_tool("/sbin/ldconfig", "\n".join(lines))


def test_gpus_are_unhealthy_until_module_matches_libraries(machine):
    node = machine("nvidia", "H100", 2)
    install_libraries(node, nvidia.DRIVER)
    tool_runner = CachingToolRunner(node.host)
    assert get_health(scan_after_health_interval(node, tool_runner)) == [True, True]
    install_libraries(node, "590.48.01")
    for scan_result in (node.get_scan_result(), scan_host(node.host, parse_scan_settings({}), tool_runner)):
        assert get_health(scan_result) == [False, False]
        assert get_codes(scan_result) == ["device-unhealthy", "driver-version-mismatch"]
        # The playbooks must still be able to work on the node.
        assert (scan_result.is_complete, scan_result.drivers["nvidia"]["ready"]) == (True, True)
    load_driver(node, "590.48.01")
    assert get_health(scan_host(node.host, parse_scan_settings({}), tool_runner)) == [True, True]


@pytest.mark.parametrize(
    ("directory", "file_name"),
    [("/usr/local/cuda-13.1/compat", "libcuda.so.590.48.01"), ("/usr/local/nvidia/lib64", "libcuda.so.1.1")],
)
def test_library_check_accepts_compat_or_unversioned_libcuda(machine, directory, file_name):
    node = machine("nvidia", "H100")
    node.write_files({f"{directory}/{file_name}": "", f"{directory}/libcuda.so.1": Link(file_name)})
    install_libraries(node, nvidia.DRIVER, directory)
    assert (node.get_facts()["resources"], node.get_facts()["codes"]) == ({GPU: 1}, [])


@pytest.mark.parametrize(
    ("files", "expected_text"),
    [
        ({"/etc/nv_tegra_release": "# R36 (release)"}, "Jetson"),
        ({"/sys/devices/soc0/family": "Tegra\n"}, "Jetson"),
        ({"/dev/nvhost-gpu": ""}, "Jetson"),
        ({"/dev/dxg": "", "/usr/lib/wsl/lib/libcuda.so.1": ""}, "WSL"),
        ({"/dev/dxg": "", "/usr/lib/wsl/lib/libd3d12.so": ""}, None),
    ],
)
def test_scan_reports_note_for_non_pci_gpu(machine, files, expected_text):
    node = machine()
    node.write_files(files)
    facts = node.get_facts()
    notes = [(note["code"], note["severity"], expected_text in note["message"]) for note in facts["problems"]]
    assert notes == ([("gpu-not-on-pci", "note", True)] if expected_text else [])
    assert (facts["devices"], facts["drivers"], facts["complete"]) == ([], {}, True)


def test_scan_advertises_pci_gpu_of_tegra_system(machine):
    node = machine("nvidia", "H100")
    node.write_files({"/etc/nv_tegra_release": "# R38 (release)"})
    assert (node.get_facts()["resources"], node.get_facts()["codes"]) == ({GPU: 1}, [])


@pytest.mark.parametrize(("release", "is_mounted"), [("4.18.0-553.el8", True), ("5.4.0", True), ("5.14.0", False)])
def test_container_gets_gsp_firmware_only_before_linux_5_7(machine, release, is_mounted):
    node = machine("nvidia", "H100")
    node.write_files({"/proc/sys/kernel/osrelease": release, f"/lib/firmware/nvidia/{nvidia.DRIVER}/gsp_ga10x.bin": ""})
    sources = [mount.source for mount in node.get_scan_result().container_edits["nvidia"].mounts]
    assert ("/lib/firmware/nvidia" in sources) == is_mounted
