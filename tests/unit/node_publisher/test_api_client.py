"""The agent's credentials."""

import json
import sys

import pytest
from ansible_collections.accel.k8s.agent.node.api_client import ApiClient
from ansible_collections.accel.k8s.agent.node.kubeconfig import find_kubeconfig
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError

from ..kube.kubeconfig import support
from .conftest import KUBECONFIG, NODE_NAME

K3S, RKE2 = (f"/var/lib/rancher/{name}/agent/kubelet.kubeconfig" for name in ("k3s", "rke2"))


def read_node(node):
    return node.reconciler.own_node.read_node()


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("kubelet --kubeconfig /a --bootstrap-kubeconfig=/b", {KUBECONFIG: ""}, "/a"),
        (f"kubelet --kubeconfig={RKE2}", {}, RKE2),
        ("k3s-server", {KUBECONFIG: "", K3S: ""}, K3S),
        (
            "k3s-agent agent --data-dir /x",
            {"/x/agent/etc/kubelet.conf.d/0.conf": "", "/x/agent/kubelet.kubeconfig": "", K3S: ""},
            "/x/agent/kubelet.kubeconfig",
        ),
        ("kubelite --kubelet-args-file=/a", {"/a": "--kubeconfig=/k\n"}, "/k"),
        (None, {KUBECONFIG: ""}, KUBECONFIG),
        (None, {RKE2: ""}, RKE2),
    ],
)
def test_kubelet_kubeconfig_is_found(machine, command, files, expected):
    simulated = machine()
    process = {"/proc/7/comm": command.split()[0], "/proc/7/cmdline": command.replace(" ", "\0")} if command else {}
    simulated.write_files({**files, **process})
    assert find_kubeconfig(simulated.host, "kubelet") == expected


def test_missing_kubeconfig_names_variable(machine):
    with pytest.raises(AccelError, match="set accel_agent_kubeconfig"):
        ApiClient(machine().host, "kubelet").send_request("GET", "/version")


def test_rotated_certificate_is_used_at_once(node):
    node.write_kubeconfig({"client-certificate": "current.pem", "client-key": "current.pem"})
    for name in ("alice", "bob"):
        key_pair = "".join((node.certificates / f"{name}.{suffix}").read_text() for suffix in ("crt", "key"))
        node.machine.write_files({"/etc/kubernetes/current.pem": key_pair})
        read_node(node)
    assert node.server.requests == ["alice", "bob"]


def test_exec_plugin_runs_again_only_after_rejection(node):
    script = (
        "import json, os; assert json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']['server'];"
        "print(json.dumps({'status': {'token': os.urandom(8).hex()}}))"
    )
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "provideClusterInfo": True}
    node.write_kubeconfig({"exec": {**plugin, "command": sys.executable, "args": ["-c", script]}})
    read_node(node)
    node.api.inject_error("GET", NODE_NAME, 401, count=1)
    with pytest.raises(AccelError, match="401"):
        read_node(node)
    read_node(node)
    first, rejected, renewed = node.server.requests
    assert first == rejected != renewed


def test_server_certificate_is_verified(node):
    node.write_kubeconfig({"token": "a"}, **{"tls-server-name": "api.test"})
    read_node(node)
    for cluster in ({"tls-server-name": "x.test"}, {"certificate-authority": str(node.certificates / "no-ids-ca.crt")}):
        node.write_kubeconfig({"token": "b"}, **cluster)
        with pytest.raises(AccelError, match="CERTIFICATE_VERIFY_FAILED"):
            read_node(node)
    node.write_kubeconfig({"token": "c"}, **{"certificate-authority": None, "insecure-skip-tls-verify": True})
    read_node(node)
    assert node.server.requests == ["Bearer a", "Bearer c"]


def test_http_proxy_is_used(node):
    with support.run_server(support.ProxyHandler, node.certificates) as proxy:
        proxy.target = node.server.server_address
        node.write_kubeconfig({"token": "a"}, **{"proxy-url": f"http://u:p@127.0.0.1:{proxy.server_port}"})
        read_node(node)
    assert proxy.requests == ["http u:p@127.0.0.1"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("{SECRET", "not a YAML or JSON mapping"),
        ("users: []", "no current-context"),
        (support.build_kubeconfig({"server": "https://127.0.0.1"}, {"auth-provider": {"name": "oidc"}}), "supports"),
        (support.build_kubeconfig({"server": "https://127.0.0.1", "proxy-url": "socks5://SECRET"}, {}), "http://"),
    ],
)
def test_unusable_kubeconfig_is_named_without_its_content(node, content, expected):
    node.machine.write_files({KUBECONFIG: content if isinstance(content, str) else json.dumps(content)})
    with pytest.raises(AccelError, match=f"{KUBECONFIG}.*{expected}") as caught:
        read_node(node)
    assert "SECRET" not in str(caught.value)


def test_malformed_token_is_not_quoted(node):
    node.machine.write_files({"/etc/kubernetes/token": "SECRET\nsecond line"})
    node.write_kubeconfig({"tokenFile": "token"})
    with pytest.raises(AccelError, match="invalid header") as caught:
        read_node(node)
    assert "SECRET" not in str(caught.value)
