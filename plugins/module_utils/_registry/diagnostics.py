"""The vendors whose tools and files diagnostics.yml collects."""

from __future__ import annotations

from .._backend.diagnostics import DiagnosticsBackend
from .._vendors.amd import diagnostics as amd
from .._vendors.ascend import diagnostics as ascend
from .._vendors.cambricon import diagnostics as cambricon
from .._vendors.enflame import diagnostics as enflame
from .._vendors.gaudi import diagnostics as gaudi
from .._vendors.intel import diagnostics as intel
from .._vendors.nvidia import diagnostics as nvidia

DIAGNOSTICS_BACKENDS: dict[str, DiagnosticsBackend] = {
    "nvidia": nvidia.BACKEND,
    "ascend": ascend.BACKEND,
    "enflame": enflame.BACKEND,
    "cambricon": cambricon.BACKEND,
    "amd": amd.BACKEND,
    "intel": intel.BACKEND,
    "gaudi": gaudi.BACKEND,
}
