"""`ansible_facts.accel` and seen.json, compared with what release d52e777 produced on the same simulated hardware."""

import json
import re
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accel.k8s.plugins.module_utils._model import facts as fact_types
from ansible_collections.accel.k8s.plugins.module_utils._problems.problem import ProblemDict
from ansible_collections.accel.k8s.plugins.module_utils._registry.spec import TIMESTAMP_LABELS
from ansible_collections.accel.k8s.plugins.module_utils._scan.counts import plan_record_update
from ansible_collections.accel.k8s.plugins.module_utils._scan.options import parse_scan_settings
from ansible_collections.accel.k8s.plugins.modules import device_scan

GOLDEN = Path(__file__).parent / "d52e777"
CASES = json.loads((GOLDEN / "facts-inputs.json").read_text())
ADDED_KEYS = {
    "missing_driver_packages",
    "agent/stale",
    "settings/xid_ignore",
    "settings/xid_fatal",
    "settings/disabled_devices",
    "lost_devices",
}
"""The facts that are newer than the golden files. Any other difference is a change to a public format."""
ADDED_DEVICE_KEYS = re.compile(r"devices/\d+/(serial|faults)(/.*)?")
UNSTABLE_KEYS = ("/fix", "/boot_id", *TIMESTAMP_LABELS.keys)


def flatten_facts(value, path=""):
    """Map the path of each scalar or empty container in `value` to it, or to its type for UNSTABLE_KEYS."""
    if not value or not isinstance(value, (dict, list)):
        return {path: type(value) if path.endswith(UNSTABLE_KEYS) else value}
    leaves = {}
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        leaves.update(flatten_facts(child, f"{path}/{key}".lstrip("/")))
    return leaves


def run_device_scan(node, options):
    params = ArgumentSpecValidator(device_scan.OPTIONS).validate({**options, "root": str(node.root)})
    return device_scan.run_task(params.validated_parameters, False)["ansible_facts"]["accel"]


@pytest.mark.controller
@pytest.mark.parametrize("name", CASES)
def test_facts_match_release(machine, name):
    actual = flatten_facts(run_device_scan(machine(*CASES[name]["cards"]), CASES[name]["options"]))
    expected = flatten_facts(json.loads((GOLDEN / f"facts-{name}.json").read_text()))
    added_paths = ADDED_KEYS | set(filter(ADDED_DEVICE_KEYS.fullmatch, actual))
    assert {path: value for path, value in actual.items() if path not in added_paths} == expected


@pytest.mark.controller
@pytest.mark.parametrize(
    ("key", "fact_type"),
    [
        (None, fact_types.AccelFacts),
        ("devices", fact_types.DeviceFacts),
        ("problems", ProblemDict),
        ("other_plugins", fact_types.OtherPluginsFacts),
        ("cdi", fact_types.CdiFacts),
        ("host", fact_types.HostIdentityFacts),
        ("distribution", fact_types.DistributionFacts),
        ("agent", fact_types.AgentFacts),
    ],
)
def test_return_documentation_lists_every_fact(key, fact_type):
    documented = yaml.safe_load(device_scan.RETURN)["ansible_facts"]["contains"]["accel"]["contains"]
    assert set(documented[key]["contains"] if key else documented) == fact_type.__required_keys__


def test_card_count_record_is_written_as_by_release(machine):
    case = CASES["other-vendors"]
    node = machine(*case["cards"])
    change = plan_record_update(
        node.host, parse_scan_settings(case["options"]), node.get_scan_result(**case["options"])
    )
    assert (change.path, change.after) == ("/var/lib/accel/seen.json", (GOLDEN / "seen.json").read_text())


def test_card_count_record_of_release_detects_lost_card(machine):
    case = CASES["other-vendors"]
    node = machine(*(card for card in case["cards"] if card["vendor"] != "amd"))
    node.write_files({"/var/lib/accel/seen.json": (GOLDEN / "seen.json").read_text()})
    (problem,) = node.get_scan_result(**case["options"]).problems
    assert (problem.code, problem.message) == ("count-dropped", "this node had 1 cards for amd.com/gpu and has 0")
