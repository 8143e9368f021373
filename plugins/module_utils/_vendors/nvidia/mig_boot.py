"""Restores MIG instances at boot, which no GPU persists. It is a shell script, since a node may have no agent."""

from __future__ import annotations

import shlex

from ..._files import FileChange, plan_file_changes
from ..._host import Host
from ..._system.systemd import Unit
from ..._system.unit_files import KUBELET_UNITS, UNIT_DIRECTORY
from .mig_record import MIG_LAYOUT, StoredLayout, layout_to_dict
from .paths import EXTRA_TOOL_DIRECTORIES

UNIT_NAME = "accel-mig.service"
UNIT_FILE = f"{UNIT_DIRECTORY}/{UNIT_NAME}"
SCRIPT_FILE = "/usr/local/lib/accel/restore-mig"
UNIT_TEXT = f"""\
[Unit]
Description=accel.k8s MIG layout
Before=accel-agent.service {KUBELET_UNITS}
After=systemd-modules-load.service nvidia-persistenced.service nvidia-fabricmanager.service
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStartPre=-/sbin/modprobe nvidia
ExecStart=/bin/sh {SCRIPT_FILE}
TimeoutStartSec=180

[Install]
# With the agent too, because reloading the driver also ends the instances.
WantedBy=multi-user.target accel-agent.service
"""
SCRIPT_TEMPLATE = """\
# Written by accel.k8s from accel_mig_layout. A card that has instances is left alone.
smi={smi}
status=0
restore() {{
    "$smi" mig -i "$1" -lgi | grep -q ' MIG [0-9]' && return
    "$smi" -i "$1" -mig 1 && "$smi" mig -i "$1" -cgi "$2" -C || status=1
}}
{calls}exit $status
"""


def plan_boot_files(host: Host, layout: StoredLayout) -> list[FileChange]:
    """Plan the record, script and unit for `layout`, or their removal if it is empty."""
    calls = "".join(
        f"{shlex.join(['restore', uuid, ','.join(layout[uuid])])}\n" for uuid in sorted(layout) if layout[uuid]
    )
    smi = shlex.quote(str(host.path(host.find_tool("nvidia-smi", EXTRA_TOOL_DIRECTORIES) or "/usr/bin/nvidia-smi")))
    contents = {
        SCRIPT_FILE: SCRIPT_TEMPLATE.format(smi=smi, calls=calls),
        UNIT_FILE: UNIT_TEXT,
        MIG_LAYOUT.path: MIG_LAYOUT.dumps(layout_to_dict(layout)),
    }
    return plan_file_changes(host, contents if layout else dict.fromkeys(contents))


def must_enable_unit(host: Host, layout: StoredLayout) -> bool:
    if not layout or not host.is_live:
        return False
    return Unit(host, UNIT_NAME).get_properties("UnitFileState")["UnitFileState"] != "enabled"


def store_layout(host: Host, layout: StoredLayout) -> None:
    """Write the files for `layout` and enable the unit, or disable and remove them if it is empty."""
    unit, files = Unit(host, UNIT_NAME), plan_boot_files(host, layout)
    if host.is_live and not layout and host.exists(UNIT_FILE):
        unit.run_action("disable")
    for file in files:
        file.apply(host)
    if host.is_live and any(file.path == UNIT_FILE for file in files):
        unit.run_action("daemon-reload")
    if must_enable_unit(host, layout):
        unit.run_action("enable")
