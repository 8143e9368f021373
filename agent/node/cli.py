"""The subcommands of accel-agent that write to the Node. The unit and the playbooks run them."""

from __future__ import annotations

import argparse

from ...plugins.module_utils._agent.files import is_agent_running
from ...plugins.module_utils._host import Host


def add_node_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("report-stopped", help="set the Node's condition to Unknown unless the agent runs")
    command.set_defaults(handler=_report_stopped)
    command = commands.add_parser("unpublish", help="remove the condition of a stopped agent from the Node")
    command.set_defaults(handler=_remove_report)


def _report_stopped(_options: argparse.Namespace) -> None:
    if not is_agent_running(host := Host()):
        from .commands import report_stopped  # noqa: PLC0415 - after a restart there is nothing to load it for

        report_stopped(host)


def _remove_report(_options: argparse.Namespace) -> None:
    from .commands import remove_report  # noqa: PLC0415 - the other commands start faster without the API client

    remove_report(Host())
