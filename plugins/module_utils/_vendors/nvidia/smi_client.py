"""Runs nvidia-smi for a scan, with the fields of the loaded driver and without the GPUs that it cannot open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..._backend.scan_context import ScanContext
from . import smi_fields, smi_parser
from .checks import nvlink
from .checks.access import ERROR_KEY
from .health import Health, evaluate_health
from .paths import EXTRA_TOOL_DIRECTORIES
from .smi_parser import Report, Rows

T = TypeVar("T")
REPORT_COMMAND = ("nvidia-smi", "-q", "-x")


class SmiClient:
    def __init__(self, context: ScanContext, driver_version: str | None) -> None:
        self.context, self.branch = context, smi_fields.get_branch(driver_version)
        self.inaccessible_gpus: dict[str, Health] = {}
        """The GPUs that nvidia-smi could not open, by PCI address."""
        self.selection_arguments: list[str] = []
        """The arguments that exclude those GPUs. Older drivers report on no GPU if they cannot open one."""
        self._query_shows_all_faults = False
        """Otherwise the agent repeats the full report every health interval."""

    def query_fields(self, *fields: str) -> Rows:
        """Query `fields` of the accessible GPUs. The result is empty if the driver rejects a field."""
        return (
            self.run_optional_query(
                [*smi_parser.build_query_command(*fields), *self.selection_arguments], smi_parser.parse_query
            )
            or {}
        )

    def query_health(self) -> dict[str, Health]:
        """Query the health fields. The agent repeats this every health interval, since the XML report is too slow."""
        fields = smi_fields.select_fields(smi_fields.HEALTH_FIELDS, self.branch)
        command = smi_parser.build_query_command(*fields)
        health, errors = self.run_optional_query(command, _parse_health, is_health_query=True) or ({}, {})
        while self._record_inaccessible(errors) and not health and self._select_accessible():
            health, errors = self.run_optional_query(
                [*command, *self.selection_arguments], _parse_health, is_health_query=True
            ) or ({}, {})
        has_fabric = any(result.fabric_state for result in health.values())
        lacks_fabric_health = self.branch >= smi_fields.FABRIC_HEALTH_BRANCH and "fabric.health.summary" not in fields
        self._query_shows_all_faults = bool(health) and not (has_fabric and lacks_fabric_health)
        return health

    def read_report(self) -> Report | None:
        problems, had_timed_out = self.context.problems, self.context.timed_out
        problem_count = len(problems)
        report = self._query_xml_report()
        if had_timed_out:  # a hung tool is reported once
            del problems[problem_count:]
            return report
        while (
            not report
            and self._record_inaccessible(smi_parser.parse_handle_errors(problems[-1].message))
            and self._select_accessible()
        ):
            del problems[problem_count:]
            report = self._query_xml_report()
        return report

    def repeat_report(self) -> None:
        """Make the agent read the report at the next health interval. This call gets the cached result."""
        self.run_optional_query(
            [*REPORT_COMMAND, *self.selection_arguments], smi_parser.parse_report, is_health_query=True
        )

    def query_nvlinks(self) -> dict[str, nvlink.LinkStatus]:
        """Query the links. The result is only a warning, and as a health query it would double the agent's idle CPU."""
        return self.run_optional_query(nvlink.COMMAND, nvlink.parse_status) or {}

    def _query_xml_report(self) -> Report | None:
        command, parse = [*REPORT_COMMAND, *self.selection_arguments], smi_parser.parse_report
        return self.context.run_query(
            command, parse, extra_search_paths=EXTRA_TOOL_DIRECTORIES, is_health_query=not self._query_shows_all_faults
        )

    def run_optional_query(
        self, command: Sequence[str], parse: Callable[[str], T], *, is_health_query: bool = False
    ) -> T | None:
        return self.context.run_query(
            command, parse, extra_search_paths=EXTRA_TOOL_DIRECTORIES, is_health_query=is_health_query, optional=True
        )

    def _record_inaccessible(self, errors: dict[str, str]) -> bool:
        """Return whether `errors` has a new address. Older drivers name only the first GPU that they cannot open."""
        has_new_address = bool(errors.keys() - self.inaccessible_gpus.keys())
        self.inaccessible_gpus.update(
            {address: evaluate_health({ERROR_KEY: error}) for address, error in errors.items()}
        )
        return has_new_address

    def _select_accessible(self) -> bool:
        addresses = [
            function.address for function in self.context.functions if function.address not in self.inaccessible_gpus
        ]
        self.selection_arguments = ["-i", ",".join(addresses)] if addresses else []
        return bool(addresses)


def evaluate_row(row: dict[str, str]) -> Health:
    return evaluate_health({field: value.strip("[]") for field, value in row.items()})


def _parse_health(text: str) -> tuple[dict[str, Health], dict[str, str]]:
    """Return each listed GPU's health, and the error of each that nvidia-smi could not open."""
    errors = smi_parser.parse_handle_errors(text)
    try:
        rows = smi_parser.parse_query(text)
    except ValueError:
        if not errors:
            raise
        rows = {}
    return {address: evaluate_row(row) for address, row in rows.items()}, errors
