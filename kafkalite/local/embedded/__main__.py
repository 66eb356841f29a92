"""The process of `kl-cluster up --embedded`. It starts and breaks brokers as it is told to."""

import base64
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import trio

from kafkalite.broker.host import BrokerError
from kafkalite.broker.process.main import run_process
from kafkalite.local.control_server import serve_control
from kafkalite.local.embedded.thread_runner import ThreadRunner
from kafkalite.local.errors import ClusterError
from kafkalite.local.server import embedded_files
from kafkalite.store.durable_tree import DurableTree


async def _serve(
    own_directory: str,
    _overrides: Sequence[str],
    stop_requested: trio.Event,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    directory = Path(own_directory).parent
    files = embedded_files(directory)
    files.data.mkdir(mode=0o700, exist_ok=True)  # It holds users' credentials.
    runner = ThreadRunner(directory, DurableTree(files.data / "znodes"))

    async def handle(command: str, *arguments: object) -> object:
        work = partial(_carry_out, runner, command, *arguments)
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True)

    try:
        async with trio.open_nursery() as nursery:
            await nursery.start(serve_control, files.control, handle)
            task_status.started()
            while not (runner.has_lost_store() or stop_requested.is_set()):
                with trio.move_on_after(0.5):
                    await stop_requested.wait()
            nursery.cancel_scope.cancel()
        if runner.has_lost_store():
            raise BrokerError(f"The store in {files.data} has failed. Check the disk.")
    finally:
        (runner.kill_all if runner.has_lost_store() else runner.stop_all)()


def _carry_out(runner: ThreadRunner, *request: object) -> object:
    match request:
        case "start", list(broker_ids), float(timeout_s) | int(timeout_s):
            runner.start_brokers(broker_ids, timeout_s)
        case "state", int(broker_id):
            return runner.broker(broker_id).state
        case "kill", int(broker_id):
            runner.broker(broker_id).kill()
        case "stop", int(broker_id):
            return not runner.broker(broker_id).stop()  # whether it was killed
        case "pause", int(broker_id):
            runner.broker(broker_id).pause()
        case "resume", int(broker_id):
            runner.broker(broker_id).resume()
        case "znodes", str(root):
            znodes = runner.znodes(root)
            return {path: base64.b64encode(data).decode() for path, data in znodes.items()}
        case _:
            raise ClusterError(f"The embedded cluster does not understand {request[0]!r}.")
    return None


if __name__ == "__main__":
    sys.exit(run_process(_serve))
