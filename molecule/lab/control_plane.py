"""etcd, the API server, the scheduler and the controller manager."""

from __future__ import annotations

import base64
import json
import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import cluster
from .settings import API_SERVER, GATEWAY, KUBECONFIG, KUBERNETES, PLAYBOOK_KUBECONFIG, PROJECT, WORK_DIRECTORY, Node
from .shell import run_command, wait_until

PLAYBOOK_USER = "playbooks"
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
CERTIFICATE = WORK_DIRECTORY / "certificates" / "apiserver.crt"
SIGNING_KEY = WORK_DIRECTORY / "service-account.key"
TOKENS = WORK_DIRECTORY / "tokens.csv"
AUDIT_LOG = WORK_DIRECTORY / "audit.json"
AGENT_RESOURCES = ["nodes", "nodes/status", "events"]
CLIENT_AUTHORITY = WORK_DIRECTORY / "client-ca.crt"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "users": [PLAYBOOK_USER]},
        {"level": "Metadata", "userGroups": ["system:nodes"], "resources": [{"resources": AGENT_RESOURCES}]},
    ],
}


def render_kubeconfig(token: str) -> str:
    authority = base64.b64encode(CERTIFICATE.read_bytes()).decode()
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": {"server": API_SERVER, "certificate-authority-data": authority}}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
    )


def start_control_plane(nodes: list[Node]) -> dict[str, str]:
    """Start the control plane, and return the token of each of `nodes` by name."""
    admin, playbooks = secrets.token_hex(), secrets.token_hex()
    tokens = {node.name: secrets.token_hex() for node in nodes}
    TOKENS.write_text(
        f"{admin},admin,admin,system:masters\n{playbooks},{PLAYBOOK_USER},{PLAYBOOK_USER}\n"
        + "".join(f"{token},system:node:{name},{name},system:nodes\n" for name, token in tokens.items())
    )
    run_command("ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "", "-f", SIGNING_KEY)
    (WORK_DIRECTORY / "audit-policy.json").write_text(json.dumps(AUDIT_POLICY))
    create_key_pair(CLIENT_AUTHORITY, "/CN=lab-client-ca")
    _start_component("etcd", f"--data-dir={WORK_DIRECTORY}/etcd")
    _start_component(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={GATEWAY}",
        f"--cert-dir={CERTIFICATE.parent}",
        f"--token-auth-file={TOKENS}",
        f"--client-ca-file={CLIENT_AUTHORITY}",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        f"--service-account-key-file={SIGNING_KEY}",
        f"--service-account-signing-key-file={SIGNING_KEY}",
        f"--service-account-issuer={API_SERVER}",
        "--service-cluster-ip-range=10.78.0.0/24",
        "--allow-privileged",
        f"--audit-policy-file={WORK_DIRECTORY}/audit-policy.json",
        f"--audit-log-path={AUDIT_LOG}",
        "--kubelet-preferred-address-types=InternalIP",
    )
    wait_until("the API server's certificate", CERTIFICATE.with_suffix(".key").exists)
    KUBECONFIG.write_text(render_kubeconfig(admin))
    PLAYBOOK_KUBECONFIG.write_text(render_kubeconfig(playbooks))
    _wait_for_api_server()
    cluster.run_kubectl("create", f"--filename={PROJECT}/docs/examples/rbac.yml")
    for role in {"accel-k8s", *(role for node in nodes for role in node.variables.get("lab_rights", []))}:
        bind_cluster_role(role)
    for name in CONTROLLERS:
        _start_component(name, f"--kubeconfig={KUBECONFIG}", "--leader-elect=false", "--secure-port=0")
    return tokens


def create_key_pair(certificate: Path, subject: str, *options: object) -> None:
    """Write a certificate for `subject` to `certificate`, and its key beside it with the suffix .key."""
    key_options = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    outputs = ("-out", certificate, "-keyout", certificate.with_suffix(".key"))
    run_command("openssl", "req", "-x509", "-days", "30", "-subj", subject, *key_options, *outputs, *options)


def bind_cluster_role(role: str) -> str:
    """Bind the ClusterRole `role` to the playbooks' user, and return the binding's name."""
    name = f"{PLAYBOOK_USER}-{role}"
    cluster.run_kubectl("create", "clusterrolebinding", name, f"--clusterrole={role}", f"--user={PLAYBOOK_USER}")
    return name


def read_playbook_requests() -> list[dict[str, Any]]:
    """Return the audit record of each request that the playbooks have made."""
    return [record for record in _read_audit_log() if record["user"]["username"] == PLAYBOOK_USER]


def read_agent_requests(node_name: str) -> list[dict[str, Any]]:
    """Return the audit records of the agent on `node_name`, which has the kubelet's user and its own User-Agent."""
    return [
        record
        for record in _read_audit_log()
        if record["user"]["username"] == f"system:node:{node_name}" and record["userAgent"].startswith("accel-agent")
    ]


def _read_audit_log() -> list[dict[str, Any]]:
    """The text after the last newline is a record that the API server is still writing."""
    return [json.loads(line) for line in AUDIT_LOG.read_text().split("\n")[:-1]]


def send_signal(name: str, number: signal.Signals) -> None:
    os.kill(int((WORK_DIRECTORY / f"{name}.pid").read_text()), number)


@contextmanager
def stop_api_server() -> Iterator[None]:
    """Kill the API server, and start it again with the same arguments when the block ends."""
    pid = (WORK_DIRECTORY / "kube-apiserver.pid").read_text()
    arguments = Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1:-1]
    send_signal("kube-apiserver", signal.SIGKILL)
    try:
        yield
    finally:
        _start_component("kube-apiserver", *arguments)
        _wait_for_api_server()


def _wait_for_api_server() -> None:
    wait_until("the API server", lambda: cluster.run_kubectl("get", "--raw=/readyz"), interval=0.7)


def _start_component(name: str, *arguments: str) -> None:
    with (WORK_DIRECTORY / f"{name}.log").open("w") as log:
        process = subprocess.Popen([KUBERNETES / "bin" / name, *arguments], stdout=log, stderr=log)
    (WORK_DIRECTORY / f"{name}.pid").write_text(str(process.pid))
