"""The vendors that have burn-in tests. The others are tested only by a site's own command."""

from __future__ import annotations

from .._backend.burn_in import BurnInBackend
from .._vendors.amd import burn_in as amd
from .._vendors.nvidia import burn_in as nvidia

BURN_IN_BACKENDS: dict[str, BurnInBackend] = {
    "nvidia": nvidia.BACKEND,
    "amd": amd.BACKEND,
}
