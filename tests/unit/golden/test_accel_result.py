"""`accel_result` is what release d52e777 published for the same task results."""

import json
from pathlib import Path

from ansible_collections.accel.k8s.plugins.plugin_utils._report.host_report import (
    HostReport,
    build_accel_result,
    sort_by_severity,
)

GOLDEN_DIRECTORY = Path(__file__).parent / "d52e777"


def build_report(host, results):
    call_result = {"item": {"hosts": {host: host}}, "nodes": {host: results["cluster"]}}
    variables = {"_accel_verification_result": results["host"]}
    return HostReport.from_variables(host, variables, {"_accel_calls": {"results": [call_result]}})


def remove_fixes(accel_result):
    """Remove the wording of the fixes, which is not part of the format."""
    for host_result in accel_result["hosts"].values():
        for problem in host_result["problems"]:
            assert problem.pop("fix")
    return accel_result


def test_accel_result_matches_release():
    inputs = json.loads((GOLDEN_DIRECTORY / "accel_result_inputs.json").read_text())
    expected = json.loads((GOLDEN_DIRECTORY / "accel_result.json").read_text())
    expected["summary"] |= {"unverified": 0, "unknown": 0}  # states that were added later
    actual = build_accel_result(sort_by_severity(build_report(host, results) for host, results in inputs.items()))
    assert list(actual["hosts"]) == list(expected["hosts"])
    assert remove_fixes(actual) == remove_fixes(expected)
