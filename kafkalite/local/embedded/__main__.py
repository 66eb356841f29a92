"""The process of `kl-cluster up --embedded`. It starts and breaks brokers as it is told to."""

import base64
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import trio

from kafkalite.broker.host import BrokerError
from kafkalite.broker.process.main import EXPECTED_ERRORS, explain, run_process
from kafkalite.local.control_server import serve_control
from kafkalite.local.embedded.brokers import EmbeddedBrokers
from kafkalite.local.errors import ClusterError
from kafkalite.local.member import embedded_files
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
    brokers = EmbeddedBrokers(directory, DurableTree(files.data / "znodes"))

    async def handle(command: str, *arguments: object) -> object:
        work = partial(_carry_out, brokers, command, *arguments)
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True)

    try:
        async with trio.open_nursery() as nursery:
            await nursery.start(serve_control, files.control, handle)
            task_status.started()
            while brokers.store.is_running and not stop_requested.is_set():
                with trio.move_on_after(0.5):
                    await stop_requested.wait()
            nursery.cancel_scope.cancel()
        if not brokers.store.is_running:
            raise BrokerError(f"The store in {files.data} has failed. Check the disk.")
    finally:
        brokers.close(abruptly=not brokers.store.is_running)


def _carry_out(brokers: EmbeddedBrokers, *request: object) -> object:
    match request:
        case "start", list(broker_ids), float(timeout_s) | int(timeout_s):
            try:
                brokers.start(broker_ids, timeout_s)
            except EXPECTED_ERRORS as error:
                raise ClusterError(explain(error)) from None
        case "state", int(broker_id):
            return brokers.state(broker_id)
        case "kill" | "stop" | "pause" | "resume" as action, int(broker_id):
            getattr(brokers.threads[broker_id], action)()
        case "znodes", str(root):
            znodes = brokers.store.znodes(root)
            return {path: base64.b64encode(data).decode() for path, data in znodes.items()}
        case _:
            raise ClusterError(f"The embedded cluster does not understand {request[0]!r}.")
    return None


if __name__ == "__main__":
    sys.exit(run_process(_serve))
