"""The transient systemd unit that sets the Node's condition to Unknown after the agent has exited.

It is separate from the agent's unit and pod, so it outlives them, and a slow API server never delays a restart.
"""

from __future__ import annotations

from .files import LAUNCHER

STOP_REPORT_PREFIX = "accel-agent-stop-report-"
STOP_REPORT_COMMAND = f"{LAUNCHER} report-stopped"
"""It does nothing if an agent is running again."""


def build_stop_report_command(unit_suffix: str, wait_script: str) -> list[str]:
    """Return a command that starts the unit and exits. The unit runs the shell code `wait_script` first."""
    options = ["--quiet", "--no-block", "--collect", f"--unit={STOP_REPORT_PREFIX}{unit_suffix}"]
    return ["systemd-run", *options, "/bin/sh", "-c", f"{wait_script}; exec {STOP_REPORT_COMMAND}"]
