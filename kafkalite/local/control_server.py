"""The server's side of `control.send_command`."""

import contextlib
import json
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

import trio

from kafkalite.local.errors import ClusterError
from kafkalite.local.ports import HOST
from kafkalite.system.private_files import write_private

_MAX_COMMAND_BYTES = 64 * 1024
_READ_TIMEOUT_S = 10


async def serve_control(
    control_file: Path,
    handle: Callable[..., Awaitable[object]],
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    secret = secrets.token_hex(16)
    opening = f'["{secret}"'.encode()

    async def answer(stream: trio.SocketStream) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            line = await _read_line(stream)
            if line.endswith(b"\n") and secrets.compare_digest(line[: len(opening)], opening):
                reply: tuple[str | None, object]
                try:
                    reply = None, await handle(*json.loads(line)[1:])
                except ClusterError as error:
                    reply = str(error), None
                await stream.send_all(json.dumps(reply).encode() + b"\n")

    listeners = await trio.open_tcp_listeners(0, host=HOST)
    with listeners[0].socket as listening:
        write_private(control_file, json.dumps([listening.getsockname()[1], secret]))
        task_status.started()
        await trio.serve_listeners(answer, listeners)


async def _read_line(stream: trio.SocketStream) -> bytes:
    line = b""
    with trio.move_on_after(_READ_TIMEOUT_S):
        async for chunk in stream:
            line += chunk
            if line.endswith(b"\n") or len(line) > _MAX_COMMAND_BYTES:
                break
    return line
