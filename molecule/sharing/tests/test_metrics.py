import json
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack

import pytest
from lab import cluster
from lab.cluster import Pod
from lab.extras.prometheus import PROGRAMS
from lab.settings import PROJECT, LabError, load_nodes
from lab.shell import run_command, wait_until

EXAMPLES = PROJECT / "docs/examples"
AGENT_ADDRESS = next(lab_node.address for lab_node in load_nodes("sharing") if lab_node.name == "shared"), 9400
PROMETHEUS_ADDRESS = "127.0.0.1:9090"
OPENER_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch_url(url):
    try:
        with OPENER_WITHOUT_PROXY.open(url, timeout=5) as response:
            return response.read().decode()
    except OSError as error:
        raise LabError(f"{url}: {error}") from error


def scrape_agent():
    return fetch_url("http://{}:{}/metrics".format(*AGENT_ADDRESS))


def query_prometheus(expression):
    response = fetch_url(f"http://{PROMETHEUS_ADDRESS}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
    samples = json.loads(response)["data"]["result"]
    return [{**sample["metric"], "value": float(sample["value"][1])} for sample in samples]


def wait_for_tool_status(status):
    """Return the first scrape in which accel_tool_up has the value `status` for nvidia-smi."""
    line = f'accel_tool_up{{vendor="nvidia"}} {status}'
    return wait_until(line, lambda: line in (text := scrape_agent()) and text)


@pytest.fixture
def prometheus(tmp_path):
    """Run Prometheus with the example config and rules."""
    config = (EXAMPLES / "prometheus.yml").read_text()
    (tmp_path / "prometheus.yml").write_text(config.replace("gpu-1.example.com", AGENT_ADDRESS[0]).replace("30s", "1s"))
    shutil.copy(EXAMPLES / "alerts.yml", tmp_path)
    with subprocess.Popen(
        [
            PROGRAMS / "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={PROMETHEUS_ADDRESS}",
        ],
        cwd=tmp_path,
    ) as process:
        yield
        process.terminate()


@pytest.fixture
def hung_tool(get_host):
    """Make nvidia-smi hang. Afterwards, restart the agent, so that no later test waits for a hung query."""
    get_host("shared").check_output("lab-hardware tool nvidia hang")
    yield
    get_host("shared").check_output("lab-hardware tool nvidia ok && systemctl restart accel-agent")
    wait_for_tool_status(1)
    cluster.wait_for_devices("shared", {"nvidia.com/gpu": 1, "nvidia.com/gpu.shared": 8})


@pytest.mark.usefixtures("prometheus")
def test_prometheus_attributes_devices_to_pods():
    gpu_pod = Pod.create("shared", {"nvidia.com/gpu": 1})
    npu_pods = [Pod.create("shared", {"huawei.com/Ascend910": 1}) for _index in range(2)]
    with gpu_pod, npu_pods[0], npu_pods[1]:
        expression = f'DCGM_FI_DEV_GPU_UTIL{{pod="{gpu_pod.name}"}}'
        (sample,) = wait_until("the pod's series", lambda: query_prometheus(expression), 30)
        assert (sample["namespace"], sample["container"]) == ("default", "main")
        assert sample["modelName"] == "NVIDIA A100-SXM4-40GB"
        assert sample["device"] in gpu_pod.list_device_nodes()
        assert sample["value"] == 40
        allocations, expected_pods = 'accel_device_allocated{vendor="ascend"}', {pod.name for pod in npu_pods}
        wait_until(
            "both allocations", lambda: {row["pod"] for row in query_prometheus(allocations)} == expected_pods, 30
        )
        assert [row["value"] for row in query_prometheus('DCGM_FI_DEV_POWER_USAGE{vendor="ascend"}')] == [67.2]
        assert query_prometheus("DCGM_FI_DEV_MEMORY_TEMP") == []
        run_command(PROGRAMS / "promtool", "check", "metrics", stdin=scrape_agent())
    assert "10 rules found" in run_command(PROGRAMS / "promtool", "check", "config", EXAMPLES / "prometheus.yml")


def test_agent_memory_stays_under_50_mb(get_host):
    for _index in range(200):
        scrape_agent()
    status = get_host("shared").check_output(
        "cat /proc/$(systemctl show --value --property=MainPID accel-agent)/status"
    )
    peak_megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    assert peak_megabytes < 50


def test_agent_listens_only_with_metrics_enabled(get_host):
    assert [":9400" in get_host(name).check_output("ss -ltn") for name in ("shared", "mig")] == [True, False]


@pytest.mark.slow
@pytest.mark.usefixtures("hung_tool")
def test_hung_tool_and_idle_clients_delay_neither_scrapes_nor_pods(get_host):
    with ExitStack() as idle_connections:
        for _index in range(20):
            idle_connections.enter_context(socket.create_connection(AGENT_ADDRESS))
        with Pod.create("shared", {"nvidia.com/gpu": 1}):
            start_time = time.monotonic()
            assert all("accel_device_healthy" in scrape_agent() for _index in range(50))
            assert time.monotonic() - start_time < 5
    # One process is the metrics query, and one may be the health query.
    assert int(get_host("shared").run("pgrep -cf 'bin/[n]vidia-smi'").stdout) <= 2
    assert [line for line in wait_for_tool_status(0).splitlines() if line.startswith("DCGM") and "nvidia" in line] == []


@pytest.mark.slow
def test_port_in_use_fails_host_and_keeps_devices(run_playbook, converge_node, restore_node, get_host):
    cancel_restore = restore_node("shared")
    for _attempt in range(2):
        result = run_playbook("--limit=shared", "--tags=device_plugin", accel_metrics_port="22")
        assert "metrics-unavailable: port 22" in result.get_failure("shared")
    assert cluster.get_device_counts("shared")["nvidia.com/gpu"] == 1
    converge_node("shared", "--tags=device_plugin", accel_metrics="false")
    assert ":9400" not in get_host("shared").check_output("ss -ltn")
    converge_node("shared", "--tags=device_plugin")
    assert "accel_device_healthy" in scrape_agent()
    cancel_restore()
