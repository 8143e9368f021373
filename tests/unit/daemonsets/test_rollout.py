"""The rollout's order, canary, timeouts and garbage collection. The cluster advances in each polling interval."""

from types import SimpleNamespace

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._backend.component import Component, build_rbac_rule
from ansible_collections.accel.k8s.plugins.module_utils._daemonsets import nfd, rollout
from ansible_collections.accel.k8s.plugins.module_utils._daemonsets.cluster_snapshot import REVISION_LABEL
from ansible_collections.accel.k8s.plugins.module_utils._daemonsets.manifests import (
    PAUSED_LABEL,
    SELECTOR_PREFIX,
    VARIANT_LABEL,
)
from ansible_collections.accel.k8s.plugins.module_utils._daemonsets.request import RolloutRequest
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._kube import polling
from ansible_collections.accel.k8s.plugins.module_utils._kube.label_ownership import LabelRequest, reconcile_labels
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.label_plan import LabelPolicy

GPU = "nvidia.com/gpu"
GPU_COUNT = 2
READINESS_LABEL = "nvidia.com/gfd.timestamp"
DAEMONSETS_PATH = "/apis/apps/v1/namespaces/kube-system/daemonsets"
PODS_PATH = "/api/v1/namespaces/kube-system/pods"
TIMEOUT = 10


def build_plugin(image="plugin:1", **fields):
    """The simulated pod of the image plugin:broken never gets ready, and that of plugin:idle registers no devices."""
    return Component("nvidia-device-plugin", image, [], {}, [], resources={GPU: GPU_COUNT}, **fields)


FEATURE_DISCOVERY = Component("nvidia-feature-discovery", "discovery:1", [], {}, [])


class SimulatedCluster:
    """The DaemonSet controller, the kubelets and NFD. In each round, a Node's status follows its pods of the last."""

    def __init__(self, api):
        self.api, self.time, self.is_nfd_running = api, 0, True
        self.history = []
        """The images on each Node after each round."""
        api.add_object("/api/v1/namespaces", {"metadata": {"name": "kube-system"}})
        self.node_names = [api.add_node(name)["metadata"]["name"] for name in ("a", "b")]

    def list_objects(self, collection_path):
        return [item for path, item in self.api.objects.items() if path.startswith(f"{collection_path}/")]

    def list_images(self, node_name):
        pods = (pod for pod in self.list_objects(PODS_PATH) if pod["spec"]["nodeName"] == node_name)
        return sorted(pod["spec"]["containers"][0]["image"] for pod in pods)

    def get_labels(self, node_name):
        return self.api.get_node(node_name)["metadata"]["labels"]

    def run_round(self, _waiting_count=0):
        self.time += 1
        for name in self.node_names:
            self._update_node(name)
            self._reconcile_pods(name)
        self.history.append({name: self.list_images(name) for name in self.node_names})

    def _update_node(self, name):
        images = set(self.list_images(name))
        count = GPU_COUNT if images & {"plugin:1", "plugin:2"} else 0
        self.api.patch_node(name, {"status": {"allocatable": {GPU: str(count)}}})
        if self.is_nfd_running:
            labels = {READINESS_LABEL: "1" if FEATURE_DISCOVERY.image in images else None}
            self.api.patch_node(name, {"metadata": {"labels": labels}})

    def _reconcile_pods(self, node_name):
        for pod in self.list_objects(PODS_PATH):
            if pod["spec"]["nodeName"] == node_name:
                del self.api.objects[f"{PODS_PATH}/{pod['metadata']['name']}"]
        for daemonset in self.list_objects(DAEMONSETS_PATH):
            name, template = daemonset["metadata"]["name"], daemonset["spec"]["template"]
            daemonset["metadata"]["generation"], daemonset["status"] = 1, {"observedGeneration": 1}
            labels = {**template["metadata"]["labels"], REVISION_LABEL: "first"}
            revision = {"metadata": {"name": name, "labels": labels}, "revision": 1}
            self.api.add_object("/apis/apps/v1/namespaces/kube-system/controllerrevisions", revision)
            if template["spec"]["nodeSelector"].items() <= self.get_labels(node_name).items():
                is_ready = template["spec"]["containers"][0]["image"] != "plugin:broken"
                pod = {
                    "metadata": {"name": f"{name}-{node_name}", "labels": labels},
                    "spec": {**template["spec"], "nodeName": node_name, "restartPolicy": "Always"},
                    "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]},
                }
                self.api.add_object(PODS_PATH, pod)

    def roll_out(self, node_names, *components, check_mode=False, **overrides):
        entry = {
            "components": [component.to_dict() for component in components],
            "hardware_hash": "first",
            "namespace": "kube-system",
            "tolerations": [],
            "pull_secrets": [],
            "nfd_image": "nfd:1",
            "nfd_chart": "oci://charts.test/nfd",
            "nfd_values": {},
            "helm": "helm",
            "timeout": TIMEOUT,
            **overrides,
        }
        requests = [RolloutRequest.from_dict({**entry, "node": name}) for name in node_names]
        self.history.clear()
        self.api.requests.clear()
        return rollout.ClusterRollout(self.api, requests, check_mode=check_mode).run_rollouts()


@pytest.fixture
def cluster(fake_api, monkeypatch):
    simulation = SimulatedCluster(fake_api)
    monkeypatch.setattr(polling, "sleep_between_rounds", simulation.run_round)
    monkeypatch.setattr(rollout, "time", SimpleNamespace(monotonic=lambda: simulation.time))
    monkeypatch.setattr(nfd, "ensure_nfd", lambda _helm, _request: False)
    return simulation


def get_outcomes(results):
    return {
        name: "failed" if result["failed"] else "changed" if result["changed"] else "ok"
        for name, result in results.items()
    }


def test_nodes_share_one_daemonset_and_repeat_writes_nothing(cluster):
    assert get_outcomes(cluster.roll_out("ab", build_plugin())) == {"a": "changed", "b": "changed"}
    assert len(cluster.list_objects(DAEMONSETS_PATH)) == 1
    assert cluster.history[-1] == {"a": ["plugin:1"], "b": ["plugin:1"]}
    assert get_outcomes(cluster.roll_out("ab", build_plugin())) == {"a": "ok", "b": "ok"}
    assert (cluster.api.list_writes(), cluster.history) == ([], [])


def test_node_is_labeled_before_its_daemonset_is_created(cluster):
    cluster.roll_out("a", build_plugin())
    assert [request.path.split("/")[-2] for request in cluster.api.list_writes()] == ["nodes", "daemonsets"]


def test_check_mode_reports_diffs_without_writing(cluster):
    results = cluster.roll_out("ab", build_plugin(), check_mode=True)
    assert get_outcomes(results) == {"a": "changed", "b": "changed"}
    subjects = {name: [diff["after_header"] for diff in result["diff"]] for name, result in results.items()}
    assert subjects["a"][0].startswith(DAEMONSETS_PATH)
    assert (subjects["a"][1:], subjects["b"]) == (["node/a"], ["node/b"])
    assert not cluster.api.list_writes()


def test_new_plugin_starts_after_old_one_has_stopped_and_canary_is_first(cluster):
    cluster.roll_out("ab", build_plugin())
    assert get_outcomes(cluster.roll_out("ab", build_plugin("plugin:2"))) == {"a": "changed", "b": "changed"}
    states = list(dict.fromkeys((*images["a"], "|", *images["b"]) for images in cluster.history))
    assert states == [
        ("|", "plugin:1"),
        ("plugin:2", "|", "plugin:1"),
        ("plugin:2", "|"),
        ("plugin:2", "|", "plugin:2"),
    ]
    assert len(cluster.list_objects(DAEMONSETS_PATH)) == 1


def test_failed_canary_protects_other_nodes_in_repeated_runs(cluster):
    cluster.roll_out("ab", build_plugin())
    for node_names in ("ab", "ba"):
        results = cluster.roll_out(node_names, build_plugin("plugin:broken"))
        assert f"waited {TIMEOUT} s for nvidia-device-plugin to be ready" in results["a"]["msg"]
        assert "keeps its old plugin, because the new one failed on a" in results["b"]["msg"]
        assert cluster.list_images("b") == ["plugin:1"]


def test_timeout_reports_counts_when_plugin_registers_no_devices(cluster):
    assert f"advertises 0 {GPU}, not 2" in cluster.roll_out("a", build_plugin("plugin:idle"))["a"]["msg"]


def test_plugin_does_not_start_while_another_plugin_advertises_resource(cluster, monkeypatch):
    cluster.api.patch_node("a", {"status": {"allocatable": {GPU: "2"}}})
    monkeypatch.setattr(cluster, "_update_node", lambda _name: None)
    assert "Another plugin still serves it" in cluster.roll_out("a", build_plugin())["a"]["msg"]
    assert not cluster.list_objects(DAEMONSETS_PATH)


def test_rejected_manifest_leaves_old_plugin_running(cluster):
    cluster.roll_out("a", build_plugin())
    cluster.api.inject_error("PATCH", "/daemonsets/", 400, "unknown field")
    assert "unknown field" in cluster.roll_out("a", build_plugin("plugin:2"))["a"]["msg"]
    assert not cluster.api.list_writes()


def test_hardware_change_restarts_pod_of_same_daemonset(cluster):
    cluster.roll_out("a", build_plugin())
    (daemonset,) = cluster.list_objects(DAEMONSETS_PATH)
    assert get_outcomes(cluster.roll_out("a", build_plugin(), hardware_hash="second")) == {"a": "changed"}
    assert (cluster.history[0]["a"], cluster.history[-1]["a"]) == ([], ["plugin:1"])
    assert cluster.list_objects(DAEMONSETS_PATH) == [daemonset]


def test_unknown_or_paused_node_fails_alone(cluster):
    cluster.api.patch_node("b", {"metadata": {"labels": {PAUSED_LABEL: "true"}}})
    results = cluster.roll_out(["missing", "b", "a"], build_plugin())
    assert get_outcomes(results) == {"missing": "failed", "b": "failed", "a": "changed"}
    assert PAUSED_LABEL in results["b"]["msg"]


def test_daemonset_and_rbac_objects_are_deleted_with_last_node(cluster):
    def list_managed_kinds():
        objects = cluster.api.objects.values()
        return sorted(
            item["kind"] for item in objects if "kind" in item and VARIANT_LABEL in item["metadata"]["labels"]
        )

    cluster.roll_out("ab", build_plugin(rbac_rules=[build_rbac_rule("pods", "get")]))
    cluster.roll_out("a")
    assert cluster.history[-1] == {"a": [], "b": ["plugin:1"]}
    assert list_managed_kinds() == ["ClusterRole", "ClusterRoleBinding", "DaemonSet", "ServiceAccount"]
    assert not [key for key in cluster.get_labels("a") if key.startswith(SELECTOR_PREFIX)]
    cluster.roll_out("b")
    assert list_managed_kinds() == []


def test_plugin_starts_even_if_nfd_installation_fails(cluster, monkeypatch):
    attempts = []

    def fail_installation(_helm, request):
        attempts.append(request.node)
        raise AccelError("helm failed.")

    monkeypatch.setattr(nfd, "ensure_nfd", fail_installation)
    results = cluster.roll_out("ab", build_plugin(), FEATURE_DISCOVERY)
    assert all("accel_feature_discovery" in result["msg"] for result in results.values())
    assert attempts == ["a"]
    cluster.run_round()
    assert cluster.history[-1] == {"a": ["plugin:1"], "b": ["plugin:1"]}


def test_feature_discovery_takes_over_managed_labels(cluster):
    request = LabelRequest("a", None, {"nvidia.com/gpu.count": "2", "accel.node/present": "true"})
    policy = LabelPolicy("present", "gfd", prune=True)
    reconcile_labels(cluster.api, cluster.api.get_node("a"), request, policy, check_mode=False)
    results = cluster.roll_out("a", build_plugin(), FEATURE_DISCOVERY, vendor_labels=["nvidia.com/gpu.count"])
    assert get_outcomes(results) == {"a": "changed"}
    keys = {key for key in cluster.get_labels("a") if not key.startswith(SELECTOR_PREFIX)}
    assert keys == {"accel.node/present", READINESS_LABEL}


def test_timeout_names_nfd_when_readiness_label_is_missing(cluster):
    cluster.is_nfd_running = False
    assert f"NFD to set {READINESS_LABEL}" in cluster.roll_out("a", build_plugin(), FEATURE_DISCOVERY)["a"]["msg"]


def test_removal_waits_for_nfd_labels_and_uninstalls_nfd_with_last_node(cluster, monkeypatch):
    uninstall_calls = []
    monkeypatch.setattr(nfd, "list_installations", lambda _client: {nfd.NfdInstallation("accel-nfd", "kube-system")})
    monkeypatch.setattr(nfd, "uninstall_nfd", lambda helm: uninstall_calls.append(helm) or [])
    cluster.roll_out("ab", build_plugin(), FEATURE_DISCOVERY)
    assert get_outcomes(cluster.roll_out("a")) == {"a": "changed"}
    assert (READINESS_LABEL in cluster.get_labels("a"), len(uninstall_calls)) == (False, 0)
    cluster.roll_out("b")
    assert len(uninstall_calls) == 1
