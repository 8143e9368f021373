"""Runs a burn-in as a detached process, which holds a lock on its directory and writes its state there.

All nodes can then be tested at once, whatever Ansible's number of forks, and no SSH session must last for hours.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from typing import IO, Any, cast

from .._errors import AccelError
from .._files import VersionedJson
from .._host import Host
from .._paths import BURN_IN_DIRECTORY
from .._python_process import build_python_command, get_import_root
from .._wait import poll_while
from .request import BurnInRequest
from .runner import run_burn_in

STATE_FILE = VersionedJson(f"{BURN_IN_DIRECTORY}/state.json", version=1)
"""Has `job_id`, `digest`, `started`, `pid` and `stage`, and at the end `result` or `error`."""
CODE_PATH = f"{BURN_IN_DIRECTORY}/code.zip"
POLL_INTERVAL = 0.1


@contextlib.contextmanager
def _try_lock(host: Host) -> Iterator[int | None]:
    """Yield the descriptor that holds the lock, or None if a job holds it."""
    host.path(BURN_IN_DIRECTORY).mkdir(parents=True, exist_ok=True)
    descriptor = os.open(host.path(BURN_IN_DIRECTORY), os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = True
        except BlockingIOError:
            is_locked = False
        yield descriptor if is_locked else None
    finally:
        os.close(descriptor)


def start_job(host: Host, params: Mapping[str, Any]) -> str:
    """Start a job with `params`, or join a running job with the same ones. Return its id."""
    encoded_params = json.dumps(dict(params), sort_keys=True).encode()
    digest = hashlib.sha256(encoded_params).hexdigest()
    with _try_lock(host) as lock:
        if lock is None:
            return _join_job(STATE_FILE.read(host), digest)
        job_id = secrets.token_hex(8)
        state = {"job_id": job_id, "digest": digest, "started": time.time(), "pid": None, "stage": "device scan"}
        STATE_FILE.plan_change(host, state, 0o600).apply(host)
        if (import_root := get_import_root()).is_file():  # Ansible deletes the module's zip file when it exits
            import_root = shutil.copyfile(import_root, host.path(CODE_PATH))
        process = subprocess.Popen(
            [*build_python_command(__name__, import_root), str(host.root)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            pass_fds=[lock],
            start_new_session=True,
        )
        with cast(IO[bytes], process.stdin) as stdin:
            stdin.write(encoded_params)
        return job_id


def _join_job(state: Mapping[str, Any], digest: str) -> str:
    if state.get("digest") == digest:
        return str(state["job_id"])
    raise AccelError(
        f"A burn-in with other options is running on this node, at the stage: {state.get('stage')}. "
        f"Wait until it has ended, or stop it with `kill {state.get('pid')}` on the node.",
        has_other_job=True,
    )


def wait_for_job(host: Host, job_id: str, timeout: float) -> dict[str, Any]:
    """Return the job's `result`, or after `timeout` seconds its `stage` and `elapsed_seconds`."""

    def is_running() -> bool:
        with _try_lock(host) as lock:
            return lock is None

    has_timed_out = poll_while(is_running, timeout, POLL_INTERVAL)
    state = STATE_FILE.read(host)
    if state.get("job_id") != job_id:
        raise AccelError("The burn-in's state is gone: the node has rebooted, or another burn-in has started.")
    if "result" in state:
        return {"result": state["result"]}
    if "error" in state:
        raise AccelError(f"The burn-in could not finish: {state['error']}")
    if not has_timed_out:
        raise AccelError(f"The burn-in's process was killed at the stage: {state['stage']}. Run it again.")
    return {"stage": state["stage"], "elapsed_seconds": round(time.time() - state["started"])}


def main() -> None:
    host = Host(sys.argv[1])
    state = STATE_FILE.read(host)

    def update_state(**changes: Any) -> None:
        state.update(changes)
        STATE_FILE.store(host, state)

    try:
        update_state(pid=os.getpid())
        request = BurnInRequest.from_dict(json.load(sys.stdin))
        update_state(result=run_burn_in(host, request, lambda stage: update_state(stage=stage)))
    except Exception as error:  # the state file is the only channel to the user
        update_state(error=str(error) if isinstance(error, AccelError) else repr(error))
    finally:
        host.path(CODE_PATH).unlink(missing_ok=True)
        os._exit(0)  # a thread may be blocked in a hung driver
