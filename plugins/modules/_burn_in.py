#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _burn_in
short_description: Start a node's burn-in, or wait for it (private)
description:
  - Private to this collection's roles. With O(settings), it starts a job and returns C(job_id). In check mode it
    returns the devices that it would test instead.
  - With O(job_id), it returns the job's result or its progress. The action plugin repeats that call until the job ends.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  settings:
    description: The options of the burn-in. The action plugin adds those of the scan.
    type: dict
  job_id:
    description: The job to wait for.
    type: str
"""

EXAMPLES = r"""
- name: Start the short burn-in
  accel.k8s._burn_in:
    settings: {level: short}
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._burn_in.job import start_job, wait_for_job
from ..module_utils._burn_in.request import BurnInRequest
from ..module_utils._burn_in.runner import plan_burn_in
from ..module_utils._host import Host

PROGRESS_INTERVAL = 30
OPTIONS = {**ROOT_OPTION, "settings": {"type": "dict"}, "job_id": {"type": "str"}}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host = Host(params["root"])
    if params["job_id"]:
        return wait_for_job(host, params["job_id"], PROGRESS_INTERVAL)
    if check_mode:
        return {"result": plan_burn_in(host, BurnInRequest.from_dict(params["settings"]))}
    return {"job_id": start_job(host, params["settings"])}


def main() -> None:
    run_module(run_task, OPTIONS, required_one_of=[("settings", "job_id")])


if __name__ == "__main__":
    main()
