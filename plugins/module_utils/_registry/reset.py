"""The vendors whose devices can be reset without a reboot."""

from __future__ import annotations

from .._backend.reset import ResetBackend
from .._vendors.nvidia import reset as nvidia

RESET_BACKENDS: dict[str, ResetBackend] = {
    "nvidia": nvidia.BACKEND,
}
