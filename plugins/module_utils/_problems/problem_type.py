from __future__ import annotations

from typing import Literal, NamedTuple, get_args

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Stage = Literal["host", "pci", "driver", "devices", "runtime", "kubelet", "plugin", "allocatable", "labels", "pods"]
STAGES: tuple[Stage, ...] = get_args(Stage)
"""The verification stages. Each depends on those before it."""


class ProblemType(NamedTuple):
    severity: Severity
    stage: Stage
    meaning: str
    fix: str
    makes_scan_incomplete: bool = False
    """The scan lacks some of its usual data, so its labels must not replace earlier ones."""
