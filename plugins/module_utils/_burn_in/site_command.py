"""Runs a site's own test command, once for each card and for all cards at the same time."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from .._backend.burn_in import BurnInContext, Card
from .._host import Host, ToolTimeoutError

TEST_NAME = "site command"
CANNOT_EXECUTE_STATUSES = (126, 127)
MAX_OUTPUT_LENGTH = 300


def run_site_command(context: BurnInContext, cards: list[Card], command: str) -> None:
    context.report_progress(f"{TEST_NAME} on {len(cards)} device(s)")
    with ThreadPoolExecutor(len(cards)) as pool:
        list(pool.map(lambda card: _test_card(context, card, command), cards))


def _test_card(context: BurnInContext, card: Card, command: str) -> None:
    environment = {
        "ACCEL_DEVICE_ID": card.device.id,
        "ACCEL_DEVICE_PCI": card.device.pci or "",
        "ACCEL_DEVICE_NODES": " ".join(card.device.device_nodes),
        "ACCEL_BURN_IN_LEVEL": context.level,
        "ACCEL_BURN_IN_SECONDS": f"{context.seconds:.0f}",
    }
    assignments = [f"{name}={value}" for name, value in environment.items()]
    try:
        output = Host().run(["env", *assignments, "sh", "-c", command], context.tool_timeout)
    except ToolTimeoutError:  # its message has the command, which can hold a credential
        card.add_outcome(TEST_NAME, "failed", f"it did not finish within {context.tool_timeout:g} s")
        return
    if not output.status:
        card.add_outcome(TEST_NAME, "passed")
        return
    text = " ".join(f"{output.stdout} {output.stderr}".split())[-MAX_OUTPUT_LENGTH:] or "no output"
    message = f"exit status {output.status}: {text}"
    card.add_outcome(TEST_NAME, "incomplete" if output.status in CANNOT_EXECUTE_STATUSES else "failed", message)
