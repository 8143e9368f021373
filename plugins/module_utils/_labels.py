"""Kubernetes label syntax, and user-defined labels and label rules."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._errors import AccelError
from ._jmespath import load_jmespath

Labels = dict[str, str]

PRESENCE_LABEL = "accel.node/present"
NAME_PATTERN = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
DOMAIN_PATTERN = r"(?=[^/]{1,253}/)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
NAME_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


class TimestampLabels(NamedTuple):
    """The keys of labels whose value is the time of the scan."""

    updated: tuple[str, ...] = ()
    """Rewritten only when another label changes."""
    created: tuple[str, ...] = ()
    """Never rewritten."""

    @property
    def keys(self) -> tuple[str, ...]:
        return self.updated + self.created


def sanitize_label_value(text: object) -> str:
    """Convert `text` to a valid label value as GPU Feature Discovery does, and truncate it to 63 characters."""
    if isinstance(text, bool):
        return str(text).lower()
    words = re.sub(r"[^A-Za-z0-9._\s-]", "", str(text)).split()
    return "-".join(words).lstrip("._-")[:63].rstrip("._-")


def build_labels(values: Mapping[str, object], prefix: str = "") -> Labels:
    """Return a label for each of `values` that is neither None nor empty, with `prefix` before its key."""
    cleaned = {prefix + key: sanitize_label_value(value) for key, value in values.items() if value is not None}
    return {key: value for key, value in cleaned.items() if value}


def validate_label_key(key: object) -> str:
    if not isinstance(key, str) or not re.fullmatch(f"({DOMAIN_PATTERN}/)?{NAME_PATTERN}", key):
        raise AccelError(f"{key!r} is not a label key. Use an optional lower-case domain and '/', then {NAME_RULE}.")
    return key


def validate_label_value(key: str, value: object) -> str:
    if isinstance(value, float):
        raise AccelError(f"label {key}: YAML read {value!r} as a number, which drops trailing zeros. Put it in quotes.")
    text = sanitize_label_value(value) if isinstance(value, bool) else str(value)
    if not re.fullmatch(f"({NAME_PATTERN})?", text):
        raise AccelError(f"label {key}: {text!r} is not a label value. Use {NAME_RULE}.")
    return text


def validate_resource_name(name: object) -> str:
    name = name.strip() if isinstance(name, str) else name
    reserved = isinstance(name, str) and re.search(r"^requests\.|(^|\.)kubernetes\.io/", name)
    if not isinstance(name, str) or reserved or not re.fullmatch(f"{DOMAIN_PATTERN}/{NAME_PATTERN}", name):
        raise AccelError(
            f"{name!r} is not a resource name. "
            "Use a lower-case domain outside kubernetes.io and a name: example.com/card."
        )
    return name


def compose_labels(
    facts: Mapping[str, Any] | None, rules: Mapping[str, str], overrides: Mapping[str, object]
) -> Labels:
    """Merge the labels in `facts`, the results of `rules` and `overrides`, in that order. None drops a label."""
    if rules and facts is None:
        raise AccelError("rules need facts to work on. Pass the node's ansible_facts.accel as facts.")
    labels: dict[str, object] = dict((facts or {}).get("labels", {}))
    labels.update({key: _evaluate_rule(key, rule, facts) for key, rule in rules.items()})
    labels.update(overrides)
    return {
        validate_label_key(key): validate_label_value(key, value) for key, value in labels.items() if value is not None
    }


def _evaluate_rule(key: str, rule: object, facts: object) -> str | None:
    if rule is not None and not isinstance(rule, str):
        raise AccelError(f"the rule for {key} is {rule!r}, not JMESPath. Put it in quotes, or make it a fixed label.")
    jmespath = load_jmespath()
    try:
        result = None if rule is None else jmespath.search(rule, facts)
    except (ValueError, TypeError) as error:
        raise AccelError(f"the rule for {key} is not usable JMESPath: {error}") from error
    if isinstance(result, (list, dict)):
        raise AccelError(
            f"the rule for {key} gives a {type(result).__name__}. Reduce it to one value, as with length() or [0]."
        )
    if isinstance(result, float) and result.is_integer():
        result = int(result)
    if isinstance(result, (int, float)) and result < 0:
        raise AccelError(
            f"the rule for {key} gives {result}, and a label cannot hold a minus sign. Use abs() or a comparison."
        )
    return None if result is None else sanitize_label_value(result)


def preserve_timestamps(desired: Labels, current: Labels, timestamps: TimestampLabels) -> Labels:
    """Return `desired` with the `current` value of each label in `timestamps` that must not be rewritten."""

    def drop_timestamps(labels: Labels) -> Labels:
        return {key: value for key, value in labels.items() if key not in timestamps.keys}

    preserved = timestamps.keys if drop_timestamps(desired) == drop_timestamps(current) else timestamps.created
    return {**desired, **{key: current[key] for key in preserved if key in desired and key in current}}


def is_feature_file_key(key: str) -> bool:
    """Return whether NFD keeps `key`: it renames a key without a domain, and rejects most of kubernetes.io."""
    domain, slash, _name = key.partition("/")
    reserved = re.search(r"(^|\.)kubernetes\.io$", domain) and not re.search(r"(^|\.)(feature|profile)\.node\.", domain)
    return bool(slash) and not reserved
