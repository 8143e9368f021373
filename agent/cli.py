"""accel-agent's command line."""

from __future__ import annotations

import argparse
import json
import logging
import os
import sys
import time
from pathlib import Path

from ..plugins.module_utils._agent.files import AgentStatus, compute_digest, is_status_stale, read_running_status
from ..plugins.module_utils._errors import AccelError
from ..plugins.module_utils._host import Host
from ..plugins.module_utils._scan.device_record import DeviceRecord
from ..plugins.module_utils._scan.disabled import DISABLED_CODE
from ..plugins.module_utils._scan.scan import scan_host
from ..plugins.module_utils._system import pci
from . import device_commands
from .config import AgentConfig
from .monitor import kernel_log
from .node.cli import add_node_commands

STATUS_COLUMNS = ("resource", "id", "pci", "model", "health", "reason")
DEVICE_HELP = "the device's id, or its card's PCI address"


def main() -> None:
    parser = argparse.ArgumentParser(prog="accel-agent", description="The device plugin of accel.k8s.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("run", help="advertise the devices to the kubelet").set_defaults(handler=run_daemon)
    command = commands.add_parser("status", help="show the devices and their health; exit 1 if anything is wrong")
    command.add_argument("--json", action="store_true")
    command.set_defaults(handler=show_status)
    command = commands.add_parser("check", help="validate a config file")
    command.add_argument("file")
    command.add_argument("--libraries", action="store_true", help="also import the libraries that the config needs")
    command.set_defaults(handler=check_config)
    command = commands.add_parser("clear", help="clear a card's faults from the kernel log")
    command.add_argument("address", help="the card's PCI address")
    command.set_defaults(handler=clear_faults)
    command = commands.add_parser("disable", help="take a device out of service")
    command.add_argument("device", help=DEVICE_HELP)
    command.add_argument("--reason", required=True, help="shown wherever the device's health is")
    command.set_defaults(handler=disable_device)
    command = commands.add_parser("enable", help="return a disabled or locked-out device, and reset its failure count")
    command.add_argument("device", help=DEVICE_HELP)
    command.set_defaults(handler=enable_device)
    command = commands.add_parser("history", help="show the recorded faults of every card")
    command.add_argument("--json", action="store_true")
    command.set_defaults(handler=show_history)
    add_node_commands(commands)
    options = parser.parse_args()
    try:
        sys.exit(options.handler(options))
    except (AccelError, OSError) as error:
        sys.exit(f"accel-agent: {error}")


def run_daemon(_options: argparse.Namespace) -> None:
    import asyncio  # noqa: PLC0415 - the other commands start faster without the server's libraries

    from .daemon import Daemon  # noqa: PLC0415

    async def run_and_exit() -> None:
        exit_status = 1
        try:
            await Daemon(compute_digest(Path(sys.argv[0]).read_bytes())).run()
        except asyncio.CancelledError:
            exit_status = 0
        except AccelError as error:
            logging.error("accel-agent: %s", error)
        except Exception:
            logging.exception("accel-agent: unexpected error")
        os._exit(exit_status)  # a normal exit would wait for a worker thread that a hung tool blocks

    logging.basicConfig(format="%(message)s", level=logging.INFO)
    logging.getLogger("grpclib").setLevel(logging.WARNING)
    asyncio.run(run_and_exit())


def check_config(options: argparse.Namespace) -> None:
    config = AgentConfig.load(options.file)
    config.check_kubeconfig()
    if options.libraries:
        from . import daemon  # noqa: F401, PLC0415
    if options.libraries and config.metrics:
        from .metrics import exporter  # noqa: F401, PLC0415
    if config.feature_file:
        config.build_labels(scan_host(Host(), config.settings))


def show_status(options: argparse.Namespace) -> int:
    if not (status := read_running_status(Host())):
        raise AccelError("the agent is not running. See: systemctl status accel-agent")
    print(json.dumps(status, indent=2) if options.json else _format_status(status))
    if is_status_stale(status):
        raise AccelError(
            f"this status is {time.monotonic() - status['updated']:.0f} s old. The agent has stalled, or cannot write "
            "to /run. See: journalctl -u accel-agent"
        )
    has_errors = any(problem["severity"] == "error" for problem in status["problems"])
    has_unhealthy_devices = any(
        device["reason"] and all(fault["code"] != DISABLED_CODE for fault in device.get("faults", ()))
        for device in status["devices"]
    )
    return int(has_errors or has_unhealthy_devices or not all(status["registered"].values()))


def clear_faults(options: argparse.Namespace) -> None:
    if not kernel_log.clear_faults(Host(), pci.normalize_address(options.address) or "", AgentConfig.load().settings):
        raise AccelError(f"no fault is recorded for {options.address}. Take the address from: accel-agent status")


def disable_device(options: argparse.Namespace) -> None:
    for identity in device_commands.disable_device(Host(), options.device, options.reason):
        print(f"{identity} is disabled. Pods that already have it keep running.")


def enable_device(options: argparse.Namespace) -> None:
    for identity in device_commands.enable_device(Host(), options.device, AgentConfig.load().settings):
        print(f"{identity} is enabled. It is advertised unless it has an active fault.")


def show_history(options: argparse.Namespace) -> None:
    record = DeviceRecord(Host())
    for problem in record.problems:
        print(f"accel-agent: {problem}", file=sys.stderr)
    if options.json:
        print(json.dumps([card.to_dict() for card in record.cards], indent=2))
    else:
        print(_format_table(device_commands.HISTORY_COLUMNS, device_commands.list_history_rows(record)))


def _format_table(columns: tuple[str, ...], rows: list[list[str]]) -> str:
    rows = [[name.upper() for name in columns], *rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _format_status(status: AgentStatus) -> str:
    rows = [[str(device.get(name) or "-") for name in STATUS_COLUMNS] for device in status["devices"]]
    lines = [_format_table(STATUS_COLUMNS, rows), ""]
    for resource, is_registered in status["registered"].items():
        lines.append(f"{resource}: {'registered with the kubelet' if is_registered else 'waiting for the kubelet'}")
    for problem in status["problems"]:
        lines.append(f"{problem['severity']}: {problem['code']}: {problem['message']}\n  {problem['fix']}")
    return "\n".join(lines)
