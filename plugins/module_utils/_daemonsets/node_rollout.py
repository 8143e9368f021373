"""The rollout on one Node. Its old pods terminate before the new ones start."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from .._errors import AccelError
from .._kube import pod_status
from .._kube.client import KubeObject
from .._kube.label_ownership import LabelRequest, reconcile_labels
from .._kube.node_edit import get_label, read_node
from .._kube.nodes import get_name
from .._kube.objects import MANAGED_BY_LABELS, ClusterChanges
from .._kube.resources import get_allocatable_counts
from .._labels import Labels
from .._model.settings import find_count_mismatches
from .._node_metadata.label_plan import LabelPolicy, LabelState
from .._registry.daemonset import DAEMONSET_BACKENDS
from .cluster_snapshot import ClusterSnapshot
from .manifests import HARDWARE_LABEL, PAUSED_LABEL, SELECTOR_PREFIX, VARIANT_LABEL, Variant
from .request import RolloutRequest

LABEL_GROUP = "stack"
READINESS_LABELS = {
    SELECTOR_PREFIX + backend.feature_discovery.component_name: backend.feature_discovery.readiness_label
    for backend in DAEMONSET_BACKENDS.values()
    if backend.feature_discovery
}
"""The readiness label of each feature discovery, by its selector label."""


@dataclass(frozen=True)
class Wait:
    """An unmet condition. Each distinct `condition` has its own timeout."""

    condition: str
    get_details: Callable[[], str] = str
    """Returns the rest of the error message, if the timeout expires."""


class NodeRollout:
    def __init__(self, changes: ClusterChanges, snapshot: ClusterSnapshot, request: RolloutRequest) -> None:
        self._changes, self.snapshot, self.request, self.name = changes, snapshot, request, request.node
        self._variants = [
            Variant(component, request.pod_settings, self.name, request.hardware_hash)
            for component in request.components
        ]
        self.initial_selectors = {key: value for key, value in self._labels.items() if key.startswith(SELECTOR_PREFIX)}
        self.desired_selectors = {variant.selector_label: variant.id for variant in self._variants}
        if self._variants:
            self.desired_selectors[HARDWARE_LABEL] = request.hardware_hash
        is_same_hardware = self.initial_selectors.get(HARDWARE_LABEL) == self.desired_selectors.get(HARDWARE_LABEL)
        self._retained_selectors = {
            key: value
            for key, value in self.initial_selectors.items()
            if is_same_hardware and self.desired_selectors.get(key) == value
        }
        self.changed = False
        self.diffs: list[dict[str, str]] = []

    @property
    def _node(self) -> KubeObject:
        return self.snapshot.find_node(self.request)

    @property
    def _labels(self) -> Labels:
        return dict(self._node["metadata"].get("labels", {}))

    @property
    def _plugins(self) -> list[Variant]:
        return [variant for variant in self._variants if variant.component.resources]

    @property
    def plugin_ids(self) -> list[str]:
        return [plugin.id for plugin in self._plugins]

    @property
    def replaces_plugin(self) -> bool:
        return any(
            self.initial_selectors.get(plugin.selector_label, plugin.id) != plugin.id for plugin in self._plugins
        )

    def validate_manifests(self) -> None:
        """Create the namespace, and apply all manifests in a server-side dry run, before any pod is stopped."""
        if self._variants:
            if PAUSED_LABEL in self._labels:
                raise AccelError(f"Node {self.name} has the label {PAUSED_LABEL}. Finish the upgrade that set it.")
            self._ensure_namespace()
        for variant in self._variants:
            for manifest in variant.manifests:
                self.changed |= self._changes.dry_run_apply(manifest)

    def run_steps(self, ensure_nfd: Callable[[RolloutRequest], bool]) -> Iterator[Wait]:
        """Roll out the components. After each yield, the caller must refresh `snapshot`."""
        discoveries = [variant for variant in self._variants if variant.selector_label in READINESS_LABELS]
        if self._changes.check_mode:
            self._set_selectors(self.desired_selectors)
            self.changed |= bool(discoveries) and ensure_nfd(self.request)
            return
        self._set_selectors(self._retained_selectors)
        yield from self._wait_for_old_pods()
        # The plugins start first, so that the devices are served even if NFD fails.
        self._start_variants([variant for variant in self._variants if variant not in discoveries], discoveries)
        if discoveries:
            self.changed |= ensure_nfd(self.request)
            if self.request.vendor_labels:
                self._update_labels(dict.fromkeys(self.request.vendor_labels), "absent")
            self._start_variants(discoveries, [])
        if self.changed:
            yield Wait("a new snapshot of the cluster")
        for variant in self._variants:
            yield from self._wait_for_pod(variant)
        for variant in self._variants:
            yield from self._wait_for_resources(variant)
        for variant in discoveries:
            yield from self._wait_for_label(READINESS_LABELS[variant.selector_label])

    def find_stale_labels(self) -> list[str]:
        """Return the readiness labels of removed feature discoveries that NFD has not yet removed from the Node."""
        removed_selectors = self.initial_selectors.keys() - self.desired_selectors.keys()
        return [
            label
            for selector, label in READINESS_LABELS.items()
            if selector in removed_selectors and label in self._labels
        ]

    def _ensure_namespace(self) -> None:
        name = self.request.pod_settings.namespace
        if not self._changes.client.get_object(f"/api/v1/namespaces/{name}"):
            labels = {**MANAGED_BY_LABELS, "pod-security.kubernetes.io/enforce": "privileged"}
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
            self.changed |= self._changes.apply_object(namespace)

    def _start_variants(self, variants: list[Variant], deferred_variants: list[Variant]) -> None:
        """Select and apply `variants`, in that order: a concurrent run deletes a workload that no Node selects."""
        deferred_keys = {variant.selector_label for variant in deferred_variants} - self._retained_selectors.keys()
        self._set_selectors({key: value for key, value in self.desired_selectors.items() if key not in deferred_keys})
        for variant in variants:
            for manifest in variant.manifests:
                self._changes.apply_object(manifest)

    def _set_selectors(self, selectors: Labels) -> None:
        if self.changed or selectors != self.initial_selectors:
            self._update_labels(selectors or self.initial_selectors, "present" if selectors else "absent")

    def _update_labels(self, labels: Mapping[str, str | None], state: LabelState) -> None:
        client = self._changes.client
        take_over = [key for key in labels if key.startswith(SELECTOR_PREFIX)]
        request = LabelRequest(self.name, identity=None, labels=labels, take_over=take_over)
        # An earlier step may have patched the Node since the snapshot was taken.
        node = read_node(client, get_name(self._node)) if self.changed else self._node
        policy = LabelPolicy(state, LABEL_GROUP, prune=True)
        result = reconcile_labels(client, node, request, policy, check_mode=self._changes.check_mode)
        if result["changed"]:
            self.changed = True
            self.diffs.append(result["diff"])

    def _wait_for_old_pods(self) -> Iterator[Wait]:
        while old_pods := [
            pod
            for pod in self.snapshot.list_pods(self.name)
            if get_label(pod, VARIANT_LABEL) not in self._retained_selectors.values()
            and pod["spec"]["restartPolicy"] == "Always"
        ]:
            yield Wait("its old pods to terminate", lambda: pod_status.describe_pod(self._changes.client, old_pods[0]))
        # Until the kubelet reports again, the old plugin's counts are indistinguishable from the new plugin's.
        new_plugins = (plugin for plugin in self._plugins if plugin.selector_label not in self._retained_selectors)
        new_resources = [name for plugin in new_plugins for name in plugin.component.resources]
        while names := [name for name in new_resources if get_allocatable_counts(self._node).get(name)]:
            yield Wait(
                f"{', '.join(names)} to be unregistered", lambda: "Another plugin still serves it. Remove that plugin."
            )

    def _wait_for_pod(self, variant: Variant) -> Iterator[Wait]:
        while not self.snapshot.is_variant_ready(self.name, variant):
            yield Wait(f"{variant.component.name} to be ready", lambda: self._describe_variant(variant))

    def _wait_for_resources(self, variant: Variant) -> Iterator[Wait]:
        expected = {name: count for name, count in variant.component.resources.items() if count is not None}
        while mismatches := find_count_mismatches(expected, get_allocatable_counts(self._node)):
            yield Wait(
                f"{variant.component.name} to register its devices",
                lambda: f"The Node advertises {'; '.join(mismatches)}. {self._describe_variant(variant)}",
            )

    def _wait_for_label(self, key: str) -> Iterator[Wait]:
        while key not in self._labels:
            yield Wait(
                f"NFD to set {key}", lambda: "Check that NFD's master runs, and that its worker runs on this node."
            )

    def _describe_variant(self, variant: Variant) -> str:
        return self.snapshot.describe_variant(self.name, variant)
