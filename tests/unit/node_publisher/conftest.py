"""A simulated node with an agent, whose Node is in a FakeApi behind a TLS server on loopback."""

import contextlib
import json
import time
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from ansible_collections.accel.k8s.agent.node.reconciler import NodeReconciler
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import NodeConfig
from ansible_collections.accel.k8s.plugins.module_utils._kube.client import ApiError
from ansible_collections.accel.k8s.plugins.module_utils._kube.label_ownership import LabelRequest, reconcile_labels
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.health_report import find_condition
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.label_plan import LabelPolicy
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.label_template import compute_settings_digest
from ansible_collections.accel.k8s.plugins.module_utils._registry.spec import TIMESTAMP_LABELS

from ..agent.support import AgentHarness
from ..kube.kubeconfig import support

NODE_NAME = "gpu-1"
NODE_INFO = {"machineID": "machine-1", "bootID": "boot-1"}
KUBECONFIG = "/etc/kubernetes/kubelet.conf"


class FakeApiHandler(support.ApiHandler):
    """Adds to FakeApi the watch of one Node, and the strategic merge of its conditions."""

    def handle_request(self):
        url, api = urlsplit(self.path), self.server.api
        certificate = self.connection.getpeercert()
        self.server.requests.append(certificate["subject"][0][0][1] if certificate else self.headers["Authorization"])
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])) or "null")
        if "watch" in parse_qs(url.query):
            return self.stream_node()
        if "strategic" in self.headers["Content-Type"]:
            conditions = api.get_node(NODE_NAME)["status"]["conditions"] + body["status"]["conditions"]
            body["status"]["conditions"] = list({condition["type"]: condition for condition in conditions}.values())
        try:
            return self.send_json(200, api.send_request(self.command, url.path, body))
        except ApiError as error:
            return self.send_json(error.status, {"message": str(error)})

    do_GET = do_PATCH = do_POST = handle_request

    def stream_node(self):
        self.send_response(200)
        self.end_headers()
        version = None
        with contextlib.suppress(OSError):
            while not self.server.is_closed:
                node = self.server.api.objects.get(f"/api/v1/nodes/{NODE_NAME}")
                if node and version != (version := node["metadata"]["resourceVersion"]):
                    self.wfile.write(json.dumps({"type": "MODIFIED", "object": node}).encode() + b"\n")
                time.sleep(0.01)


class PublishingNode:
    def __init__(self, machine, server, certificates):
        self.machine, self.server, self.api, self.certificates = machine, server, server.api, certificates
        self.now = 1.8e9
        machine.write_files({"/etc/machine-id": "machine-1\n", "/proc/sys/kernel/random/boot_id": "boot-1\n"})
        self.write_kubeconfig({"token": "kubelet"})
        self.register_node()
        self.config, self.agent = NodeConfig(NODE_NAME, "kubelet"), AgentHarness(machine.root)
        self.restart_publisher()

    def write_kubeconfig(self, user, **cluster):
        server, authority = f"https://127.0.0.1:{self.server.server_port}", str(self.certificates / "ca.crt")
        kubeconfig = support.build_kubeconfig({"server": server, "certificate-authority": authority, **cluster}, user)
        self.machine.write_files({KUBECONFIG: yaml.safe_dump(kubeconfig)})

    def register_node(self, labels=None):
        self.api.add_node(NODE_NAME, labels, status={"nodeInfo": dict(NODE_INFO)})

    def restart_publisher(self):
        self.reconciler = NodeReconciler(self.machine.host, self.config, lambda: self.now)

    def take_snapshot(self):
        self.agent.tick(refresh_tools=True)
        config = replace(self.agent.snapshot.config, node=self.config, settings_digest=compute_settings_digest({}))
        return replace(self.agent.snapshot, config=config)

    def publish(self, seconds=1):
        """Advance the clock by `seconds`, update the Node from a new scan, and return the number of writes."""
        self.now += seconds
        earlier_count = len(self.api.list_writes())
        self.reconciler.reconcile_node(self.take_snapshot())
        while not self.reconciler.events.is_empty:
            self.reconciler.events.send_next_event()
        return len(self.api.list_writes()) - earlier_count

    def run_gfd(self, labels=None, *, state="present", settings=None, **options):
        """Label the Node as the gfd role does, and return whether that changed it."""
        facts = {**self.take_snapshot().scan_result.to_dict(), "settings": settings or {}, "distribution": {"id": "x"}}
        request = LabelRequest(NODE_NAME, None, labels or {}, facts, **{"is_maintained_by_agent": True, **options})
        policy = LabelPolicy(state, "gfd", True, TIMESTAMP_LABELS)
        node = self.api.get_object(f"/api/v1/nodes/{NODE_NAME}")
        return reconcile_labels(self.api, node, request, policy, check_mode=False)["changed"]

    def get_node(self):
        return self.api.get_node(NODE_NAME)

    def get_labels(self):
        return dict(self.get_node()["metadata"]["labels"])

    def get_condition(self):
        return find_condition(self.get_node()) or {}

    def list_events(self):
        return [request.body for request in self.api.list_requests("POST", "/events$")]


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    support.create_certificates(directory)
    return directory


@pytest.fixture
def node(machine, fake_api, certificates):
    with support.run_server(FakeApiHandler, certificates, "server") as server:
        server.api, server.is_closed = fake_api, False
        publishing_node = PublishingNode(machine("nvidia", "H100", 4), server, certificates)
        yield publishing_node
        server.is_closed = True
        publishing_node.agent.monitor.kernel_log.close()
