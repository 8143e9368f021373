"""The lab's command line. The Makefile calls it."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cache, extras, supervisor
from .settings import (
    KUBECONFIG,
    KUBERNETES,
    LOG,
    NAME,
    PLAYBOOK_KUBECONFIG,
    PROJECT,
    RUN_DIRECTORY,
    SOURCE,
    WORK_DIRECTORY,
    LabError,
    get_inventory_path,
    list_scenarios,
    load_nodes,
)
from .shell import report_progress

SCENARIO = RUN_DIRECTORY / "scenario"
CORE_SCENARIOS = ("health", "day2", "default", "drivers", "replay")
"""Those that fit in CI's time limit, longest first. The others run only when they are named."""
JOB_COUNT = int(os.environ.get("LAB_JOBS", "2"))
"""The number of scenarios that run at the same time."""
BASE_CONFIG = SOURCE.parent / "base.yml"


def fetch_for_scenarios(names: list[str]) -> None:
    cache.fetch_dependencies()
    extras.run_hooks("fetch_dependencies", [node for name in names for node in load_nodes(name)])


def start_lab(scenario: str, *, tied: bool) -> subprocess.Popen[bytes]:
    fetch_for_scenarios([scenario])
    process = supervisor.start_supervisor(scenario, tied=tied)
    SCENARIO.write_text(scenario)
    return process


def run_in_lab(command: list[str]) -> int:
    """Run `command` in the lab's namespaces, with kubectl and the scenario's inventory configured."""
    enter = supervisor.build_nsenter_command()
    environment = {name: value for name, value in os.environ.items() if not _is_external_setting(name)} | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:{KUBERNETES}/bin",
        "KUBECONFIG": str(KUBECONFIG),
        "KUBECACHEDIR": str(WORK_DIRECTORY / "kubectl"),
        "ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg"),
        "ANSIBLE_HOME": str(WORK_DIRECTORY / "ansible"),
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(WORK_DIRECTORY / "ssh"),
        "ANSIBLE_INVENTORY": str(get_inventory_path(SCENARIO.read_text())),
        "K8S_AUTH_KUBECONFIG": str(PLAYBOOK_KUBECONFIG),
    }
    return subprocess.call([*enter, *command], env=environment)


def _is_external_setting(variable: str) -> bool:
    return variable.startswith("K8S_AUTH_") or variable.lower().endswith("_proxy")


def run_in_new_lab(scenario: str, command: list[str]) -> int:
    process = start_lab(scenario, tied=True)
    try:
        return run_in_lab(command)
    finally:
        with report_progress("tearing down"):
            previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
            process.communicate()
            signal.signal(signal.SIGINT, previous)
        if process.returncode:
            raise LabError(f"the lab was not completely removed; see {LOG}")


def run_scenario(name: str) -> int:
    return run_in_new_lab(name, ["molecule", f"--base-config={BASE_CONFIG}", "test", "--scenario-name", name])


def run_scenario_process(name: str) -> tuple[int, float]:
    """Run scenario `name` in a lab of its own, print its output at the end, and return its status and duration."""
    started = time.monotonic()
    result = subprocess.run(
        [sys.executable, "-m", "lab", "test", name],
        env={**os.environ, "LAB_NAME": f"{NAME}-{name}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    print(result.stdout, flush=True)
    return result.returncode, time.monotonic() - started


def run_scenarios(names: list[str]) -> int:
    """Run the scenarios in `names`. If it is empty, run the core scenarios, without their slow tests."""
    if unknown := set(names) - set(list_scenarios()):
        raise LabError(f"there is no scenario {min(unknown)!r}; choose one of: {', '.join(list_scenarios())}")
    if len(names) == 1:
        return run_scenario(names[0])
    if not names:
        os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} -m 'not slow'"
        names = list(CORE_SCENARIOS)
    fetch_for_scenarios(names)
    with report_progress(f"running {len(names)} scenarios", interval=60), ThreadPoolExecutor(JOB_COUNT) as pool:
        results = list(pool.map(run_scenario_process, names))
    for name, (status, duration) in zip(names, results, strict=True):
        print(f"lab: {name} {'FAILED' if status else 'passed'} in {duration:.0f} s")
    return int(any(status for status, _duration in results))


def main() -> int:
    parser = argparse.ArgumentParser(prog="lab")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("up", help="start a lab and leave it up").add_argument("scenario")
    commands.add_parser("down", help="end the lab")
    commands.add_parser("exec", help="run a command in the lab").add_argument("arguments", nargs=argparse.REMAINDER)
    command = commands.add_parser("run", help="run a command in a new lab, and tear it down")
    command.add_argument("scenario")
    command.add_argument("arguments", nargs=argparse.REMAINDER)
    commands.add_parser("test", help="run scenarios, each in a new lab").add_argument("scenarios", nargs="*")
    options = parser.parse_args()
    if os.geteuid() != 0:
        raise LabError("the lab needs root: run this with sudo")
    os.umask(0o022)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.environ["PYTHONPATH"] = str(SOURCE.parent)
    if options.command == "up":
        if not (supervisor.is_running() and SCENARIO.read_text() == options.scenario):
            start_lab(options.scenario, tied=False)
    elif options.command == "down":
        supervisor.stop_supervisor()
    elif options.command == "exec":
        return run_in_lab(options.arguments)
    elif options.command == "run":
        return run_in_new_lab(options.scenario, options.arguments)
    else:
        return run_scenarios(options.scenarios)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
