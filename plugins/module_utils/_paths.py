"""Stored formats that packages of several layers read."""

from __future__ import annotations

from ._files import VersionedJson

DAEMONSET_RECORD = VersionedJson("/var/lib/accel/stack.json", version=1)
"""Exists while the collection's DaemonSets serve the node. Written before their pods start, removed after they end."""
REPAIR_RECORD = VersionedJson("/var/lib/accel/repair.json", version=1)
"""Exists from the first action of a repair until its verification. _repair/record.py defines its content."""
AGENT_CONFIG_PATH = "/etc/accel/agent.json"
"""Exists while the agent is installed."""
BURN_IN_DIRECTORY = "/run/accel/burn-in"
"""Has the state of the running or the last burn-in. _burn_in/job.py defines its content."""
