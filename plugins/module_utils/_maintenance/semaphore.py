"""The limit on nodes that are out of service, across all runs against a cluster.

A run labels its Nodes and then lists the labelled Nodes. If they exceed the limit, it withdraws its claims.
Lists are consistent, so if two runs race, the later one sees both claims.
A Node keeps its slot when its run dies, since it may be partly changed. Only a run for that Node can take it over.
"""

from __future__ import annotations

import random
import time
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from .._errors import AccelError
from .._kube.client import Client, KubeObject
from .._kube.node_edit import patch_node, read_node
from .._kube.nodes import NODES_PATH, get_name
from .requests import ClaimRequest
from .state import CLAIMED, UPGRADE_KEY, UpgradeState, describe_other_operation, get_operation_names

RETRY_INTERVAL = 1.0
States = dict[str, UpgradeState]


class _Observation(NamedTuple):
    state: UpgradeState
    unchanged_since: float


class UpgradeSemaphore:
    """Acquires a slot for every Node of a batch or for none, so that two batches cannot deadlock."""

    def __init__(self, client: Client, run_id: str, requests: Sequence[ClaimRequest]) -> None:
        self._client, self._run_id = client, run_id
        self._requests = {request.node: request for request in requests}
        self._limit = min(request.limit for request in requests)
        self._lease = min(request.lease for request in requests)
        self._observations: dict[str, _Observation] = {}

    def acquire(self) -> None:
        """Block while runs with active leases hold the slots. Raise AccelError if a slot will not become free."""
        while not self._try_acquire():
            time.sleep(RETRY_INTERVAL * random.uniform(0.5, 1.5))

    def _try_acquire(self) -> bool:
        labelled = self._observe_labelled_nodes()
        batch = {
            name: labelled.get(name) or UpgradeState.from_node(read_node(self._client, name)) for name in self._requests
        }
        others = self._exclude_batch(labelled)
        for name, state in batch.items():
            if state.has_failed and not self._requests[name].had_failed:
                raise _build_blocked_error(name, state)
        if not all(self._is_claimable(name, state) for name, state in batch.items()):
            return False
        for name, state in batch.items():
            if not state.can_be_finished_by(self._requests[name].operation):
                raise AccelError(describe_other_operation(name, state))
        new_names = [name for name, state in batch.items() if not state.is_in_progress]
        if new_names and not self._has_capacity(others):
            self._handle_expired_leases(others)
            return False
        is_acquired = False
        try:
            is_acquired = (
                all(self._write_claim(name, batch[name], CLAIMED) for name in new_names)
                and (not new_names or self._has_capacity(self._exclude_batch(self._observe_labelled_nodes())))
                and all(
                    self._write_claim(name, batch[name], batch[name].step) for name in batch if name not in new_names
                )
            )
        finally:
            for name in [] if is_acquired else new_names:
                patch_node(self._client, read_node(self._client, name), self._build_withdrawal_patch)
        return is_acquired

    def _observe_labelled_nodes(self) -> States:
        """List the labelled Nodes, and record since when each is unchanged. Lease ages need no shared clock."""
        states = _list_labelled_nodes(self._client)
        previous, now = self._observations, time.monotonic()
        self._observations = {
            name: previous[name] if name in previous and previous[name].state == state else _Observation(state, now)
            for name, state in states.items()
        }
        for name in states.keys() & previous.keys():
            if states[name].has_failed and previous[name].state != states[name]:
                raise _build_blocked_error(name, states[name])
        return states

    def _exclude_batch(self, states: States) -> States:
        others = {name: state for name, state in states.items() if name not in self._requests}
        for name, state in others.items():
            if state.run_id == self._run_id:  # an earlier batch of this run lost the host
                raise _build_blocked_error(name, state)
        return others

    def _get_lease_age(self, name: str) -> float:
        return time.monotonic() - self._observations[name].unchanged_since

    def _is_claimable(self, name: str, state: UpgradeState) -> bool:
        if not state.has_lease or state.run_id == self._run_id:
            return True
        return name in self._observations and self._get_lease_age(name) >= state.lease

    def _has_capacity(self, others: States) -> bool:
        limit = min([self._limit, *(state.limit or self._limit for state in others.values())])
        return len(others) + len(self._requests) <= limit and not any(state.has_failed for state in others.values())

    def _handle_expired_leases(self, others: States) -> None:
        """Revoke each expired claim. Raise AccelError for an expired lease on a Node that is in progress."""
        for name, state in others.items():
            if not state.is_in_progress and self._get_lease_age(name) >= state.lease:
                self._compare_and_swap(name, state, state=None)
            # The second lease period lets another slice of this job take the Node over.
            elif self._get_lease_age(name) >= state.lease + self._lease:
                raise _build_blocked_error(name, state)

    def _write_claim(self, name: str, expected: UpgradeState, label: str | None) -> bool:
        changes = {"state": label, "run_id": self._run_id, "limit": self._limit, "lease": self._lease}
        return self._compare_and_swap(name, expected, operation=self._requests[name].operation, **changes)

    def _compare_and_swap(self, name: str, expected: UpgradeState, **changes: Any) -> bool:
        def build_patch(node: KubeObject) -> KubeObject:
            return expected.build_patch(**changes) if UpgradeState.from_node(node) == expected else {}

        return patch_node(self._client, read_node(self._client, name), build_patch)

    def _build_withdrawal_patch(self, node: KubeObject) -> KubeObject:
        state = UpgradeState.from_node(node)
        return state.build_patch(state=None) if (state.run_id, state.state) == (self._run_id, CLAIMED) else {}


def list_blocking_errors(client: Client, planned_nodes: Container[str]) -> list[str]:
    """Return the error that a claim would get from each failed Node that is not in `planned_nodes`."""
    return [
        str(_build_blocked_error(name, state))
        for name, state in _list_labelled_nodes(client).items()
        if state.has_failed and name not in planned_nodes
    ]


def _list_labelled_nodes(client: Client) -> States:
    nodes = client.list_objects(NODES_PATH, labelSelector=UPGRADE_KEY)
    return {get_name(node): UpgradeState.from_node(node) for node in nodes}


def _build_blocked_error(name: str, state: UpgradeState) -> AccelError:
    noun, playbook = get_operation_names(state.operation)
    cause = (
        f"the {noun} of Node {name} failed at the step {state.step}: {state.reason}"
        if state.has_failed
        else f"the lease on Node {name} expired at the step {state.step}"
    )
    return AccelError(
        f"No further Node is drained, because {cause.rstrip('.')}. "
        f"Run {playbook} for that Node, or exclude it from the limit with: kubectl label node {name} {UPGRADE_KEY}-"
    )
