"""diagnostics.yml on nodes with a running agent."""

import json
import tarfile

import pytest

BUG_REPORT = "/usr/bin/nvidia-bug-report.sh"
CREDENTIAL_COMMAND = "cat /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki/kubelet-client-current.pem 2>/dev/null"


def read_archive(directory, host):
    """Return the text of each file in the only archive of `host`, by its path below the top directory."""
    (path,) = directory.glob(f"{host}-*.tar.gz")
    with tarfile.open(path) as tar:
        return {member.name.partition("/")[2]: tar.extractfile(member).read().decode() for member in tar}


@pytest.fixture
def hung_bug_report(get_host):
    """Install a nvidia-bug-report.sh on gpu-2 that writes a part of its report, and then hangs."""
    script = "#!/bin/sh\necho https://ann:hunter2@proxy | gzip >> nvidia-bug-report.log.gz\nsleep 987\n"
    get_host("gpu-2").check_output(f"printf %%s %s > {BUG_REPORT} && chmod +x {BUG_REPORT}", script)
    yield
    get_host("gpu-2").check_output(f"rm {BUG_REPORT}")


@pytest.mark.usefixtures("hung_bug_report")
def test_diagnostics_fetches_evidence_and_changes_nothing(run_playbook, get_host, snapshot_files, tmp_path):
    node = get_host("gpu-2")
    node.check_output("lab-hardware log 'pcieport 0000:00:01.0: AER: Corrected error received'")
    snapshot = snapshot_files("gpu-2"), node.check_output("ls -A /var/tmp")

    result = run_playbook(
        "--limit=gpu-2,ascend,amd",
        playbook="diagnostics.yml",
        accel_diagnostics_directory=str(tmp_path),
        accel_diagnostics_timeout="15",
        accel_kubeconfig="/nonexistent",
    )

    assert [result.count_changes(host) for host in ("gpu-2", "ascend", "amd")] == [0, 0, 0]
    assert (snapshot_files("gpu-2"), node.check_output("ls -A /var/tmp")) == snapshot
    assert node.run("grep -as '^sleep.987' /proc/[0-9]*/cmdline").stdout == ""
    assert "gpu-2: 1 item(s) reached a time or size limit" in result.output
    files = read_archive(tmp_path, "gpu-2")
    for device in json.loads(node.run("accel-agent status --json").stdout)["devices"]:
        for name in ("summary.txt", "nvidia/nvidia-smi_-q_-x.txt", "files/var/lib/accel/devices.json"):
            assert device["serial"] in files[name]
        assert f"files/sys/bus/pci/devices/{device['pci']}/aer_dev_fatal" in files
    assert "AER: Corrected error" in files["logs/kernel-buffer.log"]
    assert "accel-agent history" not in files["summary.txt"]
    assert "logs/fault-history.txt" in files
    assert "accel-agent.service" in files["logs/services.log"]
    assert "accel-agent.service" in files["system/units.txt"]
    assert json.loads(files["files/etc/accel/agent.json"])["version"] == 1
    assert files["nvidia/nvidia-bug-report.log"] == "https://[redacted]@proxy\n"
    secrets = [word.strip('",}]') for word in node.run(CREDENTIAL_COMMAND).stdout.split() if len(word) >= 64]
    assert secrets
    assert [name for name, text in files.items() if any(secret in text for secret in secrets)] == []
    assert "Health Status" in read_archive(tmp_path, "ascend")["ascend/npu-smi_info_-t_health_-i_0_-c_0.txt"]
    assert "MI300X" in read_archive(tmp_path, "amd")["summary.txt"]


@pytest.mark.slow
def test_diagnostics_copies_archive_to_another_host_if_vendor_tool_hangs(run_playbook, get_host, inject_fault):
    inject_fault("ascend", "tool", "ascend", "hang")
    server, directory = get_host("amd"), "/srv/evidence"
    try:
        result = run_playbook(
            "--limit=ascend",
            playbook="diagnostics.yml",
            accel_diagnostics_host="amd",
            accel_diagnostics_directory=directory,
            accel_diagnostics_timeout=10,
            accel_scan_timeout=3,
        )
        assert result.count_changes("ascend") == 0
        summary = server.check_output(f"tar -xOf {directory}/ascend-*.tar.gz --wildcards '*/summary.txt'")
        assert "npu-smi info: timeout" in summary
        assert "npu-smi info -m: skipped" in summary
        assert server.check_output(f"stat -c %a {directory}/*") == "600"
    finally:
        server.check_output(f"rm -rf {directory}")


@pytest.mark.slow
def test_diagnostics_collects_nothing_in_check_mode(run_playbook, tmp_path):
    result = run_playbook(
        "--limit=amd", "--check", playbook="diagnostics.yml", accel_diagnostics_directory=str(tmp_path)
    )
    assert result.count_changes("amd") == 0
    assert "Check mode collects nothing" in result.output
    assert list(tmp_path.iterdir()) == []
