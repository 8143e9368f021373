"""The HTML report: one file, with no script and no external resource."""

import time
from collections import Counter
from pathlib import Path

import jinja2

from ...module_utils._problems.problem import CATALOG
from ...module_utils._problems.problem_type import STAGES
from .burn_in import build_section
from .host_report import HostReport, count_states, group_by_cause

STAGE_TITLES = {"pci": "PCI", "devices": "Device nodes"}
MAX_LARGE_TILES = 24
MAX_TILES = 500
"""With more nodes, only those with a problem get a tile, and the others are listed by name."""
MAX_UNLISTED_SQUARES = 64
"""Bounds the squares that a count from a Node can add to its tile."""


def render_page(reports: list[HostReport]) -> str:
    """Render `reports`, which are sorted by severity."""
    # Unlike Ansible's templating, this escapes every value and never evaluates one as a template.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    node_reports = [report for report in reports if report.state != "skipped" or report.device_count]
    failed_stages = Counter(report.errors[0]["link"] for report in reports if report.errors)
    driver_counts = Counter(
        f"{vendor} {version or 'unknown'}"
        for report in node_reports
        for vendor, version in report.driver_versions.items()
    )
    model_counts = Counter[str]()
    for report in node_reports:
        model_counts.update(report.model_counts)
    tiles = node_reports
    if len(node_reports) > MAX_TILES:
        tiles = [report for report in node_reports if report.cause][:MAX_TILES]
    return environment.get_template("page.html.j2").render(
        timestamp=time.strftime("%Y-%m-%d %H:%M %Z"),
        reports=node_reports,
        tiles=tiles,
        reports_without_tile=node_reports[len(tiles) :],
        max_unlisted_squares=MAX_UNLISTED_SQUARES,
        other_hosts=[report.host for report in reports if report.state == "skipped" and not report.device_count],
        states=count_states(node_reports),
        failed_count=failed_stages.total(),
        stages={STAGE_TITLES.get(stage, stage.capitalize()): failed_stages[stage] for stage in STAGES},
        causes=group_by_cause(reports),
        meanings={code: problem_type.meaning for code, problem_type in CATALOG.items()},
        versions=driver_counts.most_common(),
        models=model_counts.most_common(),
        burn_in=build_section(reports),
        large_tiles=len(node_reports) <= MAX_LARGE_TILES,
    )
