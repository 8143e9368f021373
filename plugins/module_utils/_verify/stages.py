"""Orders problems by verification stage, from the PCI bus to the pod."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any

from .._errors import AccelError
from .._name_list import split_names
from .._problems.problem import CATALOG, ProblemDict
from .._problems.problem_type import SEVERITIES, STAGES, Stage
from .facts import VerificationFacts

NON_BLOCKING_CODE = "default-runtime-open"
"""This error keeps no device from a pod, so it must not hide a later stage's error that does."""


class Finding(ProblemDict):
    """A problem as `accel_result` publishes it."""

    link: Stage


def sort_problems(problems: Iterable[ProblemDict], accepted_codes: Container[str] = ()) -> list[Finding]:
    """Sort `problems` by severity and then by stage, after reducing errors with `accepted_codes` to warnings.

    The order within a stage is kept, because causes are detected before their symptoms.
    """
    findings = [_build_finding(problem, is_accepted=problem["code"] in accepted_codes) for problem in problems]
    return sorted(
        findings,
        key=lambda finding: (
            SEVERITIES.index(finding["severity"]),
            finding["code"] == NON_BLOCKING_CODE,
            STAGES.index(finding["link"]),
        ),
    )


def parse_accepted_codes(value: Any) -> list[str]:
    """Return the problem codes in `value`, which is that of `accel_verify_accept`."""
    codes = [code.lower() for code in split_names(value)]
    if unknown_codes := set(codes) - CATALOG.keys():
        raise AccelError(
            f"accel_verify_accept has {min(unknown_codes)}, which is no problem code. See docs/problems.md."
        )
    return codes


def _build_finding(problem: ProblemDict, *, is_accepted: bool) -> Finding:
    return {
        "code": problem["code"],
        "severity": "warning" if is_accepted and problem["severity"] == "error" else problem["severity"],
        "message": problem["message"],
        "fix": problem["fix"],
        "link": CATALOG[problem["code"]].stage,
    }


def has_blocking_error(facts: VerificationFacts, additional_problems: Iterable[ProblemDict] = ()) -> bool:
    """Return whether later stages could only repeat an error in `facts` or `additional_problems`."""
    problems = (*facts["problems"], *additional_problems)
    error_codes = {problem["code"] for problem in problems if problem["severity"] == "error"}
    return bool(error_codes - {NON_BLOCKING_CODE, *facts["accept"]})
