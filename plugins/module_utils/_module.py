"""Runs a module's task, and converts its result or exception to the module's exit."""

from __future__ import annotations

import errno
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from ._errors import AccelError
from ._zip_imports import install_source_importer

install_source_importer()  # every module imports this file first

ModuleResult = dict[str, Any]
ROOT_OPTION: dict[str, Any] = {"root": {"type": "path", "default": "/"}}
SENSITIVE_OPTIONS = ("kubeconfig", "changes", "settings", "repository", "files", "hosts", "program", "facts")
"""Options that can hold whole files, or URLs with credentials in them."""


class RedactingModule(AnsibleModule):  # type: ignore[misc]
    """Omits SENSITIVE_OPTIONS from syslog and -vvv output. `no_log` would also mask their words in the result."""

    def _get_redacted_params(self) -> ModuleResult:
        return {
            name: "(hidden)" if name in SENSITIVE_OPTIONS and value else value for name, value in self.params.items()
        }

    def log(self, msg: str, log_args: ModuleResult | None = None) -> None:
        if self._get_redacted_params() == self.params:
            super().log(msg, log_args)

    def exit_json(self, **result: Any) -> None:
        super().exit_json(**result, invocation={"module_args": self._get_redacted_params()})

    def fail_json(self, msg: str, **result: Any) -> None:
        super().fail_json(msg, **result, invocation={"module_args": self._get_redacted_params()})


def _run_detachable(function: Callable[[], None]) -> NoReturn:
    """Run `function` in a child process, and exit with its status without waiting for that process to end.

    A process with a thread in an uninterruptible read cannot end, and Ansible would wait for it without a timeout.
    """
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        sys.exit(0 if os.read(reader, 1) == b"0" else 1)
    status = b"1"
    try:
        function()
    except SystemExit as exit_request:
        status = b"0" if exit_request.code in (None, 0) else b"1"
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
            os.closerange(0, 3)
            os.write(writer, status)
        finally:
            os._exit(0)


def run_module(
    run_task: Callable[[Any, bool], Mapping[str, Any]], options: dict[str, Any], **constraints: Any
) -> NoReturn:
    """Call `run_task(params, check_mode)` and exit with its result.

    A result with the key `failure` fails the module with that message, and keeps its other keys.
    """
    os.umask(0o022)  # package managers and containers read the directories that modules create
    module = RedactingModule(options, supports_check_mode=True, **constraints)
    _run_detachable(lambda: _run_and_exit(module, run_task))


def _run_and_exit(module: RedactingModule, run_task: Callable[[Any, bool], Mapping[str, Any]]) -> None:
    try:
        result = dict(run_task(module.params, module.check_mode))
    except AccelError as error:
        result = {**error.details, "failure": str(error)}
    except PermissionError as error:
        result = {"failure": f"{error}. Run this as root (become: true, or -b)."}
    except OSError as error:
        advice = ". Free some space there, and run this again." if error.errno == errno.ENOSPC else ""
        result = {"failure": f"{error}{advice}"}
    for warning in result.pop("warnings", []):
        module.warn(warning)
    if failure := result.pop("failure", None):
        module.fail_json(failure, **result)
    module.exit_json(**{"changed": False, **result})
