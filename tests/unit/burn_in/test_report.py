import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend.burn_in import Card
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.evaluation import compare_siblings
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.result import build_tested_result
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device

pytestmark = pytest.mark.controller


def test_report_plots_cards_and_escapes_their_text():
    from ansible_collections.accel.k8s.plugins.plugin_utils._report import burn_in, host_report, page  # noqa: PLC0415

    cards = [
        Card(Device(f"GPU-{index}", "nvidia", "", model)) for index, model in enumerate(("H100", "H100", "H100", "T4"))
    ]
    for card, rate in zip(cards, (1000, 900, 400, 100)):
        card.add_outcome("memory", "passed")
        card.measurements["memory"] = rate
    cards[0].add_outcome("dcgmi diag", "skipped", "<script>\x1b[2J")
    compare_siblings(cards, 20, has_all_cards=True)
    results = list(map(build_tested_result, cards))
    variables = {"_accel_verification_result": {"facts": {}}, "_accel_burn_in": {"devices": results}}

    report = host_report.HostReport.from_variables("gpu", variables, {})

    assert (report.state, report.cause["code"]) == ("broken", "burn-in-failed")
    assert [result["status"] for result in report.to_dict()["burn_in"]] == ["passed", "passed", "failed", "passed"]
    html = page.render_page([report])
    assert '<div class="measurement lagging"><span><i style="width:40.0%"></i><u style="left:90.0%">' in html
    assert html.count('<i style="width:100.0%">') == 2
    assert "&lt;script&gt;" in html
    assert "\x1b" not in burn_in.format_results("gpu", results)
