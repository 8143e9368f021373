from __future__ import annotations

from ..._backend.diagnostics import Command, DiagnosticsBackend

SMI_QUERIES = ((), ("-q",), ("-q", "-d", "RMA"), ("-q", "-d", "ERROR"), ("topo", "-m"))

BACKEND = DiagnosticsBackend(commands=tuple(Command(("efsmi", *query)) for query in SMI_QUERIES))
