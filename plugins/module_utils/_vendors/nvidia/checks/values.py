"""The values that nvidia-smi reports for one GPU, which are the input of most checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...._model.device import Fault

Values = Mapping[str, str]
"""By `--query-gpu` field name, without the brackets that a query puts around an error."""

UNSUPPORTED_VALUES = ("", "N/A", "Not Supported", "Requested functionality has been deprecated")
TRUE_VALUES = ("Yes", "True", "1", "Active")


def find_flagged_faults(values: Values, faults_by_field: Mapping[str, Fault]) -> Iterator[Fault]:
    return (fault for field, fault in faults_by_field.items() if values.get(field) in TRUE_VALUES)
