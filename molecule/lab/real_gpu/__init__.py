"""For tests/gpu: a kubelet, containerd and the agent on this machine's own GPUs. It needs no network and no cluster."""

from ..settings import PROJECT

PACK = PROJECT / "dist" / "gpu-node.tar.xz"
