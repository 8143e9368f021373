import io
import json
import os
import tarfile
import threading
import time
from pathlib import Path

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._diagnostics import archive, collector, process, sections
from ansible_collections.accel.k8s.plugins.module_utils._diagnostics.archive import ArchiveRequest, build_archive
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError

BUG_REPORT = "/usr/bin/nvidia-bug-report.sh"


@pytest.fixture(autouse=True)
def temporary_root(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("var-tmp")
    monkeypatch.setattr(process, "TEMPORARY_ROOT", str(directory))
    return directory


@pytest.fixture
def node(machine):
    """Return a node with two GPUs. Its nvidia-smi prints its arguments, which is faster than the simulator."""
    simulated_node = machine("nvidia", "H100", 2)
    simulated_node.install_tool("/usr/bin/nvidia-smi", 'echo "smi $*"')
    return simulated_node


def collect_files(node, **options):
    """Return the text of each file in the archive of `node`, by its path below the top directory."""
    defaults = {"name": "top", "facts": {}, "scan_error": None, "timeout": 30, "max_size_mib": 1, "days": 7}
    content = build_archive(node.host, ArchiveRequest(**{**defaults, **options})).content
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        return {member.name.removeprefix("top/"): tar.extractfile(member).read().decode() for member in tar}


def get_statuses(files):
    return {item["source"]: item["status"] for item in json.loads(files["manifest.json"])["items"]}


def snapshot_tree(root):
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*")}


def test_archive_has_evidence_of_faulty_card_and_changes_nothing(machine):
    node = machine("nvidia", "H100", 2, root_ports=True)
    node.control_hardware("card", 1, "row-remap-failed")
    node.control_hardware("xid", 1, 64)
    node.write_files({"/var/lib/accel/devices.json": '{"version": 1}'})
    facts, snapshot = node.get_facts(), snapshot_tree(node.root)
    files = collect_files(node, facts=facts)
    card = facts["devices"][1]
    assert f"{card['id']}  serial {card['serial']}  unhealthy\n    error row-remap-failed" in files["summary.txt"]
    assert card["serial"] in files["nvidia/nvidia-smi_-q_-x.txt"]
    assert "] NVRM: Xid (PCI:0000:1d:00): 64" in files["logs/kernel-buffer.log"]
    assert "files/var/lib/accel/devices.json" in files
    for address in ("0000:1d:00.0", "0000:1c:01.0"):
        assert any(name.endswith(f"/{address}/current_link_width") for name in files)
    assert not any("0000:04:00.0" in name for name in files)
    assert json.loads(files["facts.json"])["devices"] == facts["devices"]
    assert snapshot_tree(node.root) == snapshot


@pytest.mark.parametrize(
    ("vendor", "model", "expected_file", "expected_text"),
    [
        ("ascend", "910", "ascend/npu-smi_info_-t_health_-i_0_-c_0.txt", "Health Status"),
        ("amd", "MI300X", "files/sys/bus/pci/devices/0000:1a:00.0/product_name", "MI300X"),
        ("enflame", "S60", "enflame/efsmi_-q.txt", "DEV ID"),
        ("cambricon", "MLU370", "cambricon/cnmon_info.txt", "Product Name"),
    ],
)
def test_archive_has_only_present_vendor(machine, vendor, model, expected_file, expected_text):
    node = machine(vendor, model, 1)
    files = collect_files(node, facts=node.get_facts())
    assert expected_text in files[expected_file]
    assert not any(source.startswith(("nvidia-smi", "section")) for source in get_statuses(files))


def test_archive_has_vendor_output_if_scan_failed_and_cards_are_lost(node):
    for index in range(2):
        node.control_hardware("card", index, "lost")
    files = collect_files(node, scan_error="stack.json is damaged")
    assert "The scan failed\n  stack.json is damaged" in files["summary.txt"]
    assert files["nvidia/nvidia-smi_-q.txt"] == "smi -q\n"


def test_archive_has_no_credential(node, monkeypatch):
    monkeypatch.setenv("SITE_LICENSE", "hunter2")
    settings = {"custom": [{"env": {"LICENSE": "hunter2"}}]}
    node.write_files(
        {
            "/etc/accel/agent.json": json.dumps({"settings": settings}),
            "/etc/accel/kubeconfig.json": '"hunter2"',
            "/var/lib/accel/runtime-edits.json": '"hunter2"',
            "/proc/cmdline": "ro rd.iscsi.password=hunter2",
        }
    )
    node.install_tool(BUG_REPORT, "{ env; echo proxy http://ann:hunter2@proxy; } | gzip > report.log.gz")
    files = collect_files(node, facts={"settings": settings}, scan_error="https://ann:hunter2@mirror")
    assert [name for name, text in files.items() if "hunter2" in text] == []
    assert "proxy http://[redacted]@proxy" in files["nvidia/report.log"]
    assert "LICENSE" in files["files/etc/accel/agent.json"]


def test_hung_tool_is_killed_and_keeps_partial_output(node, temporary_root, tmp_path):
    script = f'echo $$ > "{tmp_path}/pid"; echo one | gzip > r.gz; echo two | gzip | head -c -8 >> r.gz; echo started'
    node.install_tool(BUG_REPORT, f"{script}; exec sleep 60")
    start_time = time.monotonic()
    files = collect_files(node, timeout=1.5)
    assert time.monotonic() - start_time < 5
    assert (files["nvidia/r"], files["nvidia/nvidia-bug-report.sh_--safe-mode.txt"]) == ("one\ntwo\n", "started\n")
    assert "nvidia-bug-report.sh --safe-mode: timeout" in files["summary.txt"]
    assert list(temporary_root.iterdir()) == []
    stat_path = Path("/proc", (tmp_path / "pid").read_text().strip(), "stat")
    assert not stat_path.exists() or stat_path.read_text().split()[2] in "ZR"


def test_hung_tool_is_not_called_again_and_delays_no_other_tool(node):
    node.install_tool("/usr/bin/hang", "exec sleep 60")
    tool_collector = collector.Collector(node.host, time.monotonic() + 30, 1000)
    for arguments, timeout in ((("hang", "a"), 0.05), (("hang", "b"), 30), (("nvidia-smi",), 30), (("absent",), 30)):
        tool_collector.add_command("tools", sections.Command(arguments, timeout=timeout))
    assert [entry.status for entry in tool_collector.entries] == ["timeout", "skipped", "collected", "missing"]


def test_failed_tool_keeps_output_and_ignores_background_child(node):
    node.install_tool(BUG_REPORT, "sleep 60 & echo no driver >&2; exit 9")
    files = collect_files(node)
    assert files["nvidia/nvidia-bug-report.sh_--safe-mode.txt"] == "no driver\n"
    assert "failed, exit status 9" in files["summary.txt"]


def test_bug_report_finds_masked_mst(node):
    node.install_tool(BUG_REPORT, 'PATH="/sbin:/usr/sbin:$PATH"; basename "$(readlink "$(command -v mst)")"')
    assert collect_files(node)["nvidia/nvidia-bug-report.sh_--safe-mode.txt"] == "true\n"


@pytest.mark.parametrize("script", ["yes line", "yes line > out", "yes line | head -c 9000000 | gzip > out.gz"])
def test_size_limit_truncates_only_largest_items(node, script):
    node.install_tool(BUG_REPORT, script)
    node.install_tool("/usr/bin/lspci", "yes line")
    node.write_files({"/var/log/fabricmanager.log": "old\n" * 200_000 + "newest\n"})
    files = collect_files(node)
    assert sum(len(text) for name, text in files.items() if "/" in name) <= 1 << 20
    assert files["files/var/log/fabricmanager.log"].endswith("old\nnewest\n")
    assert files["nvidia/nvidia-smi_-q.txt"] == "smi -q\n"
    assert get_statuses(files)["nvidia-bug-report.sh --safe-mode"] == "truncated"


def test_blocked_read_skips_only_its_card(node, monkeypatch):
    monkeypatch.setattr(collector, "READ_TIMEOUT", 0.3)
    directory = "/sys/bus/pci/devices/0000:1a:00.0"
    os.mkfifo(node.host.path(f"{directory}/revision"))
    statuses = get_statuses(collect_files(node))
    assert (statuses[f"{directory}/revision"], statuses[f"{directory}/numa_node"]) == ("timeout", "skipped")
    assert statuses["/sys/bus/pci/devices/0000:1d:00.0/numa_node"] == "collected"


def test_blocked_or_failing_section_is_recorded(node, monkeypatch):
    release = threading.Event()
    broken_sections = {"blocked": lambda _collector: release.wait(), "failing": lambda _collector: 1 / 0}
    monkeypatch.setattr(archive, "list_sections", lambda *_arguments: broken_sections)
    monkeypatch.setattr(archive, "THREAD_GRACE_PERIOD", 0)
    statuses = get_statuses(collect_files(node, timeout=0.2))
    release.set()
    assert statuses == {"section blocked": "timeout", "section failing": "failed"}


def test_journal_is_in_chronological_order(node):
    node.install_tool("/usr/bin/journalctl", r"printf 'new\n  continued\nold\n'")
    files = collect_files(node, days=2)
    assert files["logs/services.log"] == "old\nnew\n  continued\n"
    assert any("--since=-2d '--unit=accel-*' --unit=accel-nvidia.service" in source for source in get_statuses(files))


@pytest.mark.parametrize(("name", "value"), [("timeout", 0), ("max_size_mib", 5000), ("days", 0)])
def test_request_rejects_limit_out_of_range(node, name, value):
    with pytest.raises(AccelError, match=f"accel_diagnostics_{name} is {value}. Give a number from 1"):
        collect_files(node, **{name: value})
