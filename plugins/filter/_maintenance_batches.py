"""Divides the hosts that wait for maintenance into batches that the limit allows."""

from collections.abc import Callable, Mapping
from itertools import batched
from typing import Any

DOCUMENTATION = r"""
name: _maintenance_batches
short_description: Divide hosts into batches for maintenance (private)
description:
  - Private to this collection's roles. A node whose maintenance is unfinished comes first, since it blocks the others.
author: accel.k8s maintainers (!UNKNOWN)
positional: hostvars, operation
options:
  _input:
    description: Host names.
    type: list
    elements: str
    required: true
  hostvars:
    description: The variables of all hosts.
    type: dict
    required: true
  operation:
    description: A host is included if its C(_accel_claim) is for this operation.
    type: str
    required: true
"""

EXAMPLES = r"""
batches: "{{ ansible_play_batch | accel.k8s._maintenance_batches(hostvars, 'uninstall') }}"
"""

RETURN = r"""
_value:
  description: The host names of each batch.
  type: list
  elements: list
"""


def split_into_batches(hosts: list[str], hostvars: Mapping[str, Any], operation: str) -> list[list[str]]:
    all_claims = ((host, hostvars[host].get("_accel_claim", {})) for host in sorted(hosts))
    claims = {host: claim for host, claim in all_claims if claim.get("operation") == operation}
    batch_size = min((claim["limit"] for claim in claims.values()), default=1)
    first_hosts = [host for host, claim in claims.items() if claim["had_failed"] or claim.get("is_unfinished")]
    other_hosts = (host for host in claims if host not in first_hosts)
    return [*([host] for host in first_hosts), *map(list, batched(other_hosts, batch_size, strict=False))]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_maintenance_batches": split_into_batches}
