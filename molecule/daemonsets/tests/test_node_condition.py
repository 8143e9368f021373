"""The condition AcceleratorsHealthy under the providers daemonset and vendor."""

import pytest
from lab import health


def test_only_nodes_with_agent_have_condition():
    health.wait_for_condition("mlu100", "True")
    assert health.get_condition("others") == {}


@pytest.mark.slow
def test_killed_agent_pod_sets_unknown(get_host):
    host = get_host("mlu100")
    health.wait_for_condition("mlu100", "True")
    try:
        host.check_output("systemctl stop kubelet && kill -KILL $(grep -Po '\"pid\": \\K\\d+' /run/accel/status.json)")
        health.wait_for_condition("mlu100", "Unknown", "not running", timeout=75)
    finally:
        host.check_output("systemctl start kubelet")
    health.wait_for_condition("mlu100", "True", timeout=90)
