"""The metrics of a failed card, and the example alerts and dashboard, evaluated by promtool."""

import json
import re
from pathlib import Path

import pytest
from lab import health
from lab.extras.prometheus import PROGRAMS
from lab.settings import PROJECT
from lab.shell import run_command, wait_until

NODE, POSITION, ADDRESS, SERIAL = "nvidia-2", 5, "0000:29:00.0", "1650000000041"
EXAMPLES = PROJECT / "docs/examples"
SCRAPE_SCRIPT = (
    "import http.client; connection = http.client.HTTPConnection('127.0.0.1', 9400); "
    "connection.request('GET', '/metrics'); print(connection.getresponse().read().decode())"
)
UNSIMULATED_METRICS = ("DCGM_FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL", "DCGM_FI_DEV_PCIE_REPLAY_TOTAL")
"""Only real cards report these. A unit test checks their names."""
GRAFANA_VARIABLES = {"$hostname": ".*", "$vendor": ".*", "$__rate_interval": "5m"}


@pytest.fixture(scope="module")
def lost_card_metrics(get_host):
    """Return a scrape after Xid 79, the loss of the card and a restart of the agent. The card is then repaired."""
    host = get_host(NODE)

    def scrape_with_lost_card():
        text = host.run("python3 -c %s", SCRAPE_SCRIPT).stdout
        return 'code="device-lost"' in text and "DCGM_FI_DEV_GPU_TEMP" in text and text + "\n"

    try:
        host.check_output(f"lab-hardware xid {POSITION} 79 && lab-hardware card {POSITION} lost")
        wait_until("the lost card's metrics", scrape_with_lost_card, 45)
        host.check_output("systemctl restart accel-agent")
        return wait_until("the lost card's metrics after a restart", scrape_with_lost_card, 45)
    finally:
        host.check_output(f"lab-hardware card {POSITION} ok")
        host.run(f"accel-agent clear {ADDRESS}; accel-agent enable {ADDRESS}")
        health.wait_for_condition(NODE, "True")


def assert_queries_have_results(metrics, queries, directory):
    """Evaluate `queries` and the example alerts over ten minutes in which each scrape returns `metrics`."""
    series = [
        {"series": f'{name}{{instance="{NODE}",{labels}}}', "values": f"{float(value):f}+0x10"}
        for name, labels, value in re.findall(r"(?m)^(\w+)\{(.*)\} (\S+)$", metrics)
    ]
    expected_samples = [{"labels": "{}", "value": 1}]
    checks = [{"expr": f"group({query})", "eval_time": "10m", "exp_samples": expected_samples} for query in queries]
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (directory / "test.yml").write_text(json.dumps({"rule_files": [str(EXAMPLES / "alerts.yml")], "tests": tests}))
    assert "SUCCESS" in run_command(PROGRAMS / "promtool", "test", "rules", directory / "test.yml")


def test_alerts_pass_their_rule_tests():
    assert "SUCCESS" in run_command(PROGRAMS / "promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_lost_card_keeps_its_xid_and_alert(lost_card_metrics, tmp_path):
    run_command(PROGRAMS / "promtool", "check", "metrics", stdin=lost_card_metrics)
    card = f'hostname="{NODE}", pci_bus_id="0000{ADDRESS}"'
    queries = [
        f"DCGM_FI_DEV_XID_ERRORS{{{card}}} == 79",
        f'DCGM_FI_DEV_XID_ERROR{{{card}, err_code="79"}} == 79',
        f'accel_device_fault{{{card}, code="xid", error_number="79", recovery_action="reboot"}}',
        f'ALERTS{{{card}, serial="{SERIAL}", alertname="AccelDeviceUnhealthy", alertstate="firing"}}',
        'count(ALERTS{alertname="AccelDeviceUnhealthy"}) == 1',
    ]
    assert_queries_have_results(lost_card_metrics, queries, tmp_path)


def test_each_dashboard_panel_has_data(lost_card_metrics, get_host, tmp_path):
    # Of the simulated cards, Ascend's report corrected memory errors.
    ascend_metrics = get_host("ascend").check_output("python3 -c %s", SCRAPE_SCRIPT)
    metrics = lost_card_metrics + "\n".join(re.findall(r"(?m)^DCGM_.*", ascend_metrics))
    metrics += "".join(f'\n{name}{{hostname="{NODE}"}} 0' for name in UNSIMULATED_METRICS)
    text = (EXAMPLES / "grafana-dashboard.json").read_text()
    for variable, value in GRAFANA_VARIABLES.items():
        text = text.replace(variable, value)
    queries = [target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]]
    assert_queries_have_results(metrics, queries, tmp_path)
