"""The agent's systemd unit and launcher script."""

from __future__ import annotations

import shlex
import sys

from .._registry.spec import VENDOR_SPECS
from .._system.unit_files import KUBELET_UNITS
from .files import LAUNCHER, PROGRAM
from .stop_report import STOP_REPORT_COMMAND, build_stop_report_command

DRIVER_UNITS = [name for spec in VENDOR_SPECS.values() for name in spec.agent_after_units]
RESTART_GRACE_SECONDS = 10
SCHEDULE_STOP_REPORT = shlex.join(build_stop_report_command("${INVOCATION_ID}", f"sleep {RESTART_GRACE_SECONDS}"))
UNIT_TEXT = f"""\
[Unit]
Description=accel.k8s device plugin
# After a reboot the kubelet refuses pods whose devices are not yet registered, so start first.
# The kubelet does not depend on this unit. It waits for those in After, and then for TimeoutStartSec at most.
Before={KUBELET_UNITS}
After={" ".join(["systemd-modules-load.service", "network.target", *DRIVER_UNITS])}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={LAUNCHER} run
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
# The Node's condition becomes Unknown unless the agent is back shortly. During a shutdown no unit can start.
ExecStopPost=-/usr/bin/env {SCHEDULE_STOP_REPORT}
ExecStopPost=-/bin/sh -c 'systemctl is-system-running | grep -qx stopping && timeout 3 {STOP_REPORT_COMMAND}; true'
TimeoutStartSec=90
Restart=always
RestartSec=1
WatchdogSec=30
WatchdogSignal=SIGKILL
TimeoutStopSec=10
Environment=MALLOC_ARENA_MAX=1
# Vendor tools need the devices, the kernel log and their own log directories.
NoNewPrivileges=yes
ProtectSystem=yes
ProtectHome=read-only
LockPersonality=yes
RestrictSUIDSGID=yes

[Install]
WantedBy=multi-user.target
"""
LAUNCHER_TEMPLATE = """\
#!/bin/sh
# An upgrade of the distribution can remove the interpreter that installed the agent.
for python in {python} /usr/bin/python3 /usr/local/bin/python3 /usr/bin/python3.[0-9] /usr/bin/python3.[0-9][0-9]; do
    [ -x "$python" ] && exec "$python" -I -S {program} "$@"
done
echo "accel-agent: there is no Python 3. Install it, and run site.yml." >&2
exit 127
"""
LAUNCHER_TEXT = LAUNCHER_TEMPLATE.format(python=shlex.quote(sys.executable), program=PROGRAM)
