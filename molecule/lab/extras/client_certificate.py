"""Gives a node's kubelet a client certificate instead of a token, in the files that kubeadm uses."""

from __future__ import annotations

import json
import secrets
from pathlib import Path

import yaml

from .. import control_plane
from ..settings import Node

KUBECONFIG = "etc/kubernetes/kubelet.conf"
CURRENT_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"


def prepare_node(node: Node) -> None:
    rotate_certificate(node)
    kubeconfig = json.loads((node.root / KUBECONFIG).read_text())
    kubeconfig["users"][0]["user"] = {"client-certificate": CURRENT_CERTIFICATE, "client-key": CURRENT_CERTIFICATE}
    (node.root / KUBECONFIG).write_text(yaml.safe_dump(kubeconfig))


def rotate_certificate(node: Node) -> Path:
    """Issue a certificate, replace the symlink to the current one as the kubelet does, and return the new file."""
    certificate, authority = node.directory / "client.crt", control_plane.CLIENT_AUTHORITY
    control_plane.create_key_pair(
        certificate,
        f"/O=system:nodes/CN=system:node:{node.name}",
        *("-CA", authority, "-CAkey", authority.with_suffix(".key")),
        *("-addext", "basicConstraints=CA:FALSE", "-addext", "extendedKeyUsage=clientAuth"),
    )
    link = node.root / CURRENT_CERTIFICATE.lstrip("/")
    link.parent.mkdir(parents=True, exist_ok=True)
    key_pair = link.with_name(f"kubelet-client-{secrets.token_hex(4)}.pem")
    key_pair.write_text(certificate.read_text() + certificate.with_suffix(".key").read_text())
    (new_link := link.with_name("kubelet-client-updated.pem")).symlink_to(key_pair.name)
    new_link.replace(link)
    return key_pair
