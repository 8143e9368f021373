"""The inputs of the gfd role, recorded on the Node so that the agent derives the same labels from its own scans.

The role writes the template and the labels in one patch, so the agent never applies rules that the role has replaced.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._files import DamagedFileError, VersionedJson
from .._labels import compose_labels

TEMPLATE_ANNOTATION = "accel.node/label-template"
TEMPLATE_FORMAT = VersionedJson(f"the annotation {TEMPLATE_ANNOTATION}", version=1)
AGENT_FACTS = frozenset(("devices", "lost_devices", "drivers", "resources", "labels", "complete"))
"""The keys of `ansible_facts.accel` that have the same values in the agent."""


class LabelTemplate(NamedTuple):
    group: str
    settings_digest: str
    """Labels depend on the scan's settings, so an agent with other settings must not write them."""
    labels: dict[str, Any]
    rules: dict[str, Any]
    take_over: list[str]
    uses_feature_file: bool

    @classmethod
    def from_annotation(cls, text: str) -> LabelTemplate:
        stored = TEMPLATE_FORMAT.loads(text)
        try:
            return cls(
                str(stored["group"]),
                str(stored["settings_digest"]),
                dict(stored["labels"]),
                dict(stored["rules"]),
                list(stored["take_over"]),
                bool(stored["feature_file"]),
            )
        except (LookupError, TypeError, ValueError) as error:
            raise DamagedFileError(f"{TEMPLATE_FORMAT.path} is damaged ({error!r}). Run site.yml.") from error

    def to_annotation(self) -> str:
        content = {
            "group": self.group,
            "settings_digest": self.settings_digest,
            "labels": self.labels,
            "rules": self.rules,
            "take_over": self.take_over,
            "feature_file": self.uses_feature_file,
        }
        return TEMPLATE_FORMAT.dumps(content, compact=True)


def compute_settings_digest(settings: Mapping[str, Any]) -> str:
    """`settings` are the options of a scan. `selected` is a result of the others, which the agent does not store."""
    options = {name: value for name, value in settings.items() if name != "selected"}
    return hashlib.sha256(json.dumps(options, sort_keys=True).encode()).hexdigest()[:16]


def split_rules(facts: Mapping[str, Any], rules: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the `rules` that the agent can evaluate, and the labels that the others yield for `facts`."""
    unavailable_facts = facts.keys() - AGENT_FACTS
    fixed_rules = {key: rule for key, rule in rules.items() if unavailable_facts & set(_list_identifiers(rule))}
    labels = compose_labels(facts, fixed_rules, {})
    agent_rules = {key: rule for key, rule in rules.items() if key not in fixed_rules}
    # A null rule drops the vendor's label of that key, as the fixed rule's null result does.
    agent_rules |= dict.fromkeys(fixed_rules.keys() - labels.keys())
    return agent_rules, {key: labels[key] for key in fixed_rules.keys() & labels.keys()}


def _list_identifiers(rule: str | None) -> Sequence[str]:
    return re.findall(r"\w+", re.sub(r"'[^']*'|`[^`]*`", "", rule or ""))
