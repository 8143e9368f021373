"""Presents the results of a burn-in: as lines for the terminal, and as bars for the HTML report."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._backend.burn_in import METRICS, Metric
from ...module_utils._burn_in.result import DeviceResult, format_device_name
from .host_report import HostReport, sanitize_text

MAX_PLOTTED_NODES = 100


class Bar(NamedTuple):
    value: float
    percent: float
    """Of the best card of this model in the report."""
    median_percent: float
    is_lagging: bool


class DeviceRow(NamedTuple):
    result: DeviceResult
    bars: list[Bar | None]
    """One for each of the node's metrics."""
    notes: list[str]


class NodePlot(NamedTuple):
    host: str
    metrics: list[Metric]
    rows: list[DeviceRow]


class BurnInSection(NamedTuple):
    status_counts: Counter[str]
    plots: list[NodePlot]
    omitted_node_count: int


def list_notes(result: DeviceResult) -> list[str]:
    """Return the reason for the status, the remarks of the tests, and the counters that have increased."""
    remarks = [
        f"{test['test']}{' skipped' if test['status'] == 'skipped' else ''}: {test['message']}"
        for test in result["tests"]
        if test["message"] and test["message"] not in (result["reason"] or "")
    ]
    counters = [f"{name}: +{increase}" for name, increase in result["counters"].items() if increase]
    return [*filter(None, [result["reason"]]), *remarks, *counters]


def format_results(host: str, results: Sequence[DeviceResult]) -> str:
    lines = []
    for result in results:
        values = result["measurements"]
        rates = [
            f"{title.lower()} {values[name]:g} {unit}" for name, (title, unit) in METRICS.items() if name in values
        ]
        details = "; ".join(list_notes(result) + (rates if result["status"] == "passed" else []))
        lines.append(
            sanitize_text(f"{host}: {result['status']}: {format_device_name(result)}{details and ': '}{details}")
        )
    return "\n".join(lines)


def build_section(reports: Sequence[HostReport]) -> BurnInSection | None:
    """Plot the first of `reports`, which are sorted by severity. All cards of a model share a scale."""
    if not (tested_reports := [report for report in reports if report.burn_in]):
        return None
    results = [result for report in tested_reports for result in report.burn_in]
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for result in results:
        for name, value in result["measurements"].items():
            values[result["model"], name].append(value)
    scales = {key: (max(group) or 1, statistics.median(group)) for key, group in values.items()}

    def build_bar(result: DeviceResult, name: str) -> Bar | None:
        if (value := result["measurements"].get(name)) is None:
            return None
        maximum, median = scales[result["model"], name]
        return Bar(value, round(100 * value / maximum, 1), round(100 * median / maximum, 1), name in result["lagging"])

    plots = []
    for report in tested_reports[:MAX_PLOTTED_NODES]:
        names = [name for name in METRICS if any(name in result["measurements"] for result in report.burn_in)]
        rows = [DeviceRow(item, [build_bar(item, name) for name in names], list_notes(item)) for item in report.burn_in]
        plots.append(NodePlot(report.host, [METRICS[name] for name in names], rows))
    return BurnInSection(Counter(result["status"] for result in results), plots, len(tested_reports) - len(plots))
