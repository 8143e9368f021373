"""The dashboard and the alerts use only metrics and labels that the agent serves. The lab evaluates them."""

import json
import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.accel.k8s.agent.metrics import sample, text_format
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Fault
from ansible_collections.accel.k8s.plugins.module_utils._problems.faults import FAULT_CODES
from ansible_collections.accel.k8s.plugins.module_utils._problems.problem import CATALOG, Problem
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.metrics import CARD_PATHS

from .test_metrics import create_snapshot

pytestmark = pytest.mark.controller
EXAMPLES = Path(__file__).resolve().parents[3] / "docs/examples"
PROMETHEUS_LABELS = {"instance", "job", "alertname", "alertstate"}


def list_queries():
    dashboard = json.loads((EXAMPLES / "grafana-dashboard.json").read_text())
    rules = yaml.safe_load((EXAMPLES / "alerts.yml").read_text())["groups"][0]["rules"]
    return [
        *(target["expr"] for panel in dashboard["panels"] for target in panel["targets"]),
        *(variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"),
        *(f"{rule['expr']} {rule['annotations']}" for rule in rules),
    ]


def test_queries_use_served_metrics_and_labels(machine):
    node = machine(
        {"vendor": "nvidia", "model": "H100"},
        {"vendor": "nvidia", "model": "H100", "slices": ["3g.40gb"]},
        {"vendor": "ascend", "model": "910"},
    )
    snapshot = create_snapshot(node, mig_strategy="mixed")
    last_sample, card = sample.take_sample(node.host, snapshot, sample.Sample()), snapshot.devices[0]
    last_sample.readings[card.id].update(dict.fromkeys(CARD_PATHS, 0))  # a real card reports more than the simulator
    last_sample.allocations = [DeviceAllocation("a/one", card.resource, card.id, "main")]
    card.add_fault(Fault("device-unhealthy", "Xid 79", error_number=79))
    snapshot.problems.append(Problem("device-unhealthy", "Xid 79"))
    served_labels = {}
    for name, labels in re.findall(r"(?m)^(\w+)\{(.*)\}", text_format.render_metrics(snapshot, last_sample).decode()):
        served_labels.setdefault(name, set()).update(re.findall(r'(\w+)="', labels))
    for query in list_queries():
        names = set(re.findall(r"\b(?:DCGM|accel)_\w+", query))
        assert names <= served_labels.keys(), query
        assert names or "up{" in query
        label_lists = re.findall(r"(?:by|on) \((.*?)\)", query)
        labels = {
            *re.findall(r'(\w+)(?:=~|!=|=)"', query),
            *re.findall(r"[lL]abels\.(\w+)", query),
            *re.findall(r"\w+", " ".join(label_lists)),
        }
        assert labels <= PROMETHEUS_LABELS.union(*map(served_labels.get, names)), query
        assert set(re.findall(r'\bcode!?="(.*?)"', query)) <= {*CATALOG, *FAULT_CODES}
