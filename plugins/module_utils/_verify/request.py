"""One host's request to `_verify_cluster`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._kube.nodes import TimedNodeRequest, parse_identity
from .._name_list import split_names
from .facts import VerificationFacts


@dataclass(frozen=True)
class TestPodSettings:
    """The `accel_test_*` variables, and those that select images."""

    namespace: str = "default"
    timeout: float = 0
    image: str = ""
    command: Any = None
    """A list or a command line. It is split per host, so that an invalid one fails only that host."""
    runtime_class: str = ""
    images: Mapping[str, str] = field(default_factory=dict)
    registry: str = ""
    pull_secrets: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, options: Mapping[str, Any]) -> TestPodSettings:
        return cls(
            namespace=options["namespace"],
            timeout=options["timeout"],
            image=options["image"],
            command=options["command"],
            runtime_class=options["runtime_class"],
            images=options["images"],
            registry=options["registry"],
            pull_secrets=tuple(split_names(options["pull_secrets"])),
        )


@dataclass(frozen=True)
class VerificationRequest(TimedNodeRequest):
    facts: VerificationFacts
    labels: Mapping[str, Any]
    label_rules: Mapping[str, Any]
    test_pod_settings: TestPodSettings | None

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> VerificationRequest:
        return cls(
            node=entry["node"],
            identity=parse_identity(entry),
            timeout=entry["timeout"],
            facts=entry["facts"],
            labels=entry["labels"],
            label_rules=entry["rules"],
            test_pod_settings=TestPodSettings.from_dict(entry["test"]) if entry.get("test") else None,
        )
