"""Checks that a value has its variable's type, in a form that the roles and the modules interpret the same way.

Ansible's argument specs accept values that a role's Jinja would misread, and their errors do not name the fix.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.common.validation import check_type_dict

from ..module_utils._errors import AccelError
from ..module_utils._registry.driver import DRIVER_BACKENDS
from ..module_utils._registry.toolkit import TOOLKIT_BACKENDS
from ..module_utils._scan.options import SCAN_OPTIONS, VENDOR_CHOICES
from ..module_utils._vendor_mapping import parse_vendor_mapping

Option = Mapping[str, Any]
"""A variable's entry in a role's argument spec."""


@dataclass(frozen=True)
class VariableRules:
    """What an argument spec cannot express about a variable."""

    is_coerced: bool = False
    """May be null, a JSON string or a single entry. It reaches the scan through `normalize_scan_arguments`."""
    rejects_string: bool = False
    """A mapping that the roles read themselves, so that no module converts a string to it."""
    allows_empty: bool = False
    """May be an empty string, although its default is not."""
    vendors: Collection[str] | None = None
    """A mapping with these keys."""
    has_version_values: bool = False
    is_chart_values: bool = False
    is_command: bool = False


SCAN_VARIABLES = {**{option: f"accel_{option}" for option in SCAN_OPTIONS}, "timeout": "accel_scan_timeout"}
"""The variable for each option of the scan."""
SCAN_LIST_OPTIONS = ("custom", "sharing")
SCAN_MAPPING_OPTIONS = ("expect", "resource_names")
VARIABLE_RULES = {
    "accel_vendors": VariableRules(is_coerced=True),
    "accel_custom": VariableRules(is_coerced=True),
    "accel_sharing": VariableRules(is_coerced=True),
    "accel_expect": VariableRules(is_coerced=True),
    "accel_resource_names": VariableRules(is_coerced=True),
    "accel_labels": VariableRules(rejects_string=True),
    "accel_label_rules": VariableRules(rejects_string=True),
    "accel_images": VariableRules(rejects_string=True),
    "accel_nfd_values": VariableRules(rejects_string=True, is_chart_values=True),
    "accel_operator_values": VariableRules(rejects_string=True, is_chart_values=True),
    "accel_report_path": VariableRules(allows_empty=True),
    "accel_toolkit_nvidia_version": VariableRules(allows_empty=True),  # vendor-name: public variable
    "accel_driver_packages": VariableRules(vendors=DRIVER_BACKENDS),
    "accel_driver_files": VariableRules(vendors=DRIVER_BACKENDS),
    "accel_driver_installer": VariableRules(vendors=DRIVER_BACKENDS),
    "accel_driver_firmware": VariableRules(vendors=DRIVER_BACKENDS),
    "accel_driver_versions": VariableRules(vendors=DRIVER_BACKENDS, has_version_values=True),
    "accel_toolkit_packages": VariableRules(vendors=TOOLKIT_BACKENDS),
    "accel_toolkit_files": VariableRules(vendors=TOOLKIT_BACKENDS),
    "accel_burn_in_commands": VariableRules(vendors=VENDOR_CHOICES),
    "accel_test_command": VariableRules(is_command=True),
}
TRIMMED_NAME_PATTERN = re.compile(
    r"accel_(driver|toolkit)_\w+_(version|branch)|accel_image_registry|accel_(\w+_repository|driver_versions)\..*"
)
"""The modules strip surrounding whitespace from these variables and keys."""
BOOLEAN_STRINGS = ("true", "false", "yes", "no", "on", "off", "1", "0")
"""Argument specs also accept y and t, which the bool filter converts to false."""
NUMBER_FORMATS = {"int": (r"\d+", "an integer"), "float": (r"\d+\.?\d*|\.\d+", "a number")}
CHART_BOOLEAN_KEY_PATTERN = re.compile(r"enable.*|.*Enabled|create")
STRING_INPUT_HINT = (
    "A survey and -e name=value give only strings: use the inventory, the job's extra variables, or -e with JSON."
)


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def normalize_scan_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the scan's lists and mappings in `arguments`. A module rejects null, and splits JSON at its commas."""
    return {
        **arguments,
        **{name: _coerce_to_list(name, arguments[name]) for name in SCAN_LIST_OPTIONS if name in arguments},
        **{name: arguments[name] or {} for name in SCAN_MAPPING_OPTIONS if name in arguments},
    }


def validate_value(name: str, value: Any, option: Option) -> Iterator[str]:
    """Yield each error in `value`. Errors quote no list or mapping, which can hold a URL with a password."""
    if is_template(value) or (_get_rules(name).is_coerced and value in (None, "")):
        return
    if value is None:
        fix = f"Write {json.dumps(option['default'])}" if "default" in option else "Give it one"
        yield f"{name} has no value. {fix}, or leave it out."
    elif isinstance(value, (str, int, float, list, Mapping)):  # a value from a vault is none of these
        try:
            yield from VALIDATORS[option.get("type", "str")](name, value, option)
        except AccelError as error:
            yield str(error)


def _get_rules(name: str) -> VariableRules:
    return VARIABLE_RULES.get(name, VariableRules())


def _validate_boolean(name: str, value: Any, _option: Option) -> Iterator[str]:
    if str(value).lower() not in BOOLEAN_STRINGS:
        yield f"{name} is {str(value)!r}. Give true or false."


def _validate_number(name: str, value: Any, option: Option) -> Iterator[str]:
    pattern, type_name = NUMBER_FORMATS[option["type"]]
    if not re.fullmatch(pattern, str(value).strip(), re.ASCII):
        yield f"{name} is {str(value)!r}. It must be {type_name}, with no sign or unit."


def _validate_string(name: str, value: Any, option: Option) -> Iterator[str]:
    if isinstance(value, (list, Mapping)):
        yield f"{name} takes one value, not a list or a mapping."
    elif "choices" in option:
        if value not in option["choices"]:
            matches = [choice for choice in option["choices"] if choice.lower() == str(value).strip().lower()]
            fix = f"Write it exactly as {matches[0]}" if matches else f"Choose from {', '.join(option['choices'])}"
            yield f"{name} is {str(value)!r}. {fix}."
    elif isinstance(value, (bool, float)):
        yield _describe_missing_quotes(name, value)
    elif str(value) != str(value).strip() and not TRIMMED_NAME_PATTERN.fullmatch(name):
        yield f"{name} begins or ends with a space or a line break. Remove it."
    elif value == "" and option.get("default") and not _get_rules(name).allows_empty:
        yield f"{name} is empty. Give a value, or leave it out for {option['default']}."


def _describe_missing_quotes(name: str, value: float) -> str:
    if isinstance(value, bool):
        return f"YAML has read {name} as the boolean {str(value).lower()}, and it must be a string. Put it in quotes."
    return f"YAML has read {name} as the number {value}, which drops zeros. Put it in quotes."


def _validate_raw(name: str, value: Any, _option: Option) -> Iterator[str]:
    if not _get_rules(name).is_command:
        return
    if isinstance(value, Mapping):
        yield f"YAML has read {name} as a mapping. Put it in quotes."
    elif isinstance(value, str) and re.match(r'\s*\["', value):
        yield f"{name} is a list written as a string. Write the command as one line, as for a shell."
    for argument in value if isinstance(value, list) else [value]:
        if isinstance(argument, (bool, float)):
            yield _describe_missing_quotes(f"an argument in {name}", argument)


def _validate_list(name: str, value: Any, option: Option) -> Iterator[str]:
    if option["elements"] == "str":
        if any(isinstance(element, Mapping) for element in (value if isinstance(value, list) else [value])):
            yield f"{name} must be a list of names, with no mapping in it."
        return
    if _get_rules(name).is_coerced:
        value = _coerce_to_list(name, value)
    elif isinstance(value, str):
        raise AccelError(f"{name} is a string, and must be a list of mappings. {STRING_INPUT_HINT}")
    if not isinstance(value, list):
        raise AccelError(f"{name} must be a list of mappings. Begin each entry with a dash.")
    for index, entry in enumerate(value):
        if isinstance(entry, Mapping):
            yield from _validate_keys(f"{name}[{index}]", entry, option)
        elif not is_template(entry):
            yield f"{name}[{index}] must be a mapping."


def _coerce_to_list(name: str, value: Any) -> Any:
    try:
        value = json.loads(value) if value and isinstance(value, str) else value
    except ValueError as error:
        raise AccelError(f"{name} is a string that is not JSON ({error}). Give a list of mappings.") from error
    return [value] if value and isinstance(value, Mapping) else value or []


def _validate_mapping(name: str, value: Any, option: Option) -> Iterator[str]:
    rules = _get_rules(name)
    if isinstance(value, str) and rules.rejects_string:
        raise AccelError(f"{name} is a string, and must be a mapping. {STRING_INPUT_HINT}")
    try:
        mapping = value if isinstance(value, Mapping) else check_type_dict(value)
    except TypeError as error:
        raise AccelError(f'{name} must be a mapping, such as {{"name": 1}}, or be left out.') from error
    if rules.vendors is not None:
        parse_vendor_mapping(dict.fromkeys(mapping), name, rules.vendors)
    if rules.has_version_values:
        for vendor, version in mapping.items():
            yield from validate_value(f"{name}.{vendor}", version, {"type": "str"})
    if rules.is_chart_values:
        yield from _validate_chart_booleans(name, mapping)
    yield from _validate_keys(name, mapping, option)


def _validate_keys(name: str, mapping: Mapping[str, Any], option: Option) -> Iterator[str]:
    if not (suboptions := option.get("options")):
        return
    for key, value in mapping.items():
        if key not in suboptions:
            yield f"{name} has the key {str(key)!r}. It takes {', '.join(suboptions)}."
        elif value is not None:
            yield from validate_value(f"{name}.{key}", value, suboptions[key])
    required_keys = (key for key, suboption in suboptions.items() if suboption.get("required"))
    yield from (f"{name} needs {key}." for key in required_keys if mapping.get(key) is None)


def _validate_chart_booleans(name: str, values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        is_false_string = isinstance(value, str) and value.lower() in ("false", "no", "off")
        if isinstance(value, Mapping):
            yield from _validate_chart_booleans(f"{name}.{key}", value)
        elif is_false_string and CHART_BOOLEAN_KEY_PATTERN.fullmatch(str(key)):
            yield f"{name}.{key} is a string, which Helm takes as true. Write false, without quotes."


VALIDATORS: dict[str, Callable[[str, Any, Option], Iterator[str]]] = {
    "bool": _validate_boolean,
    "int": _validate_number,
    "float": _validate_number,
    "str": _validate_string,
    "raw": _validate_raw,
    "list": _validate_list,
    "dict": _validate_mapping,
}
