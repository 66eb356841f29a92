"""Users' SCRAM passwords."""

from collections.abc import Awaitable, Callable

import trio

from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.controller import change
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check
from kafkalite.client._options import require_choice, require_int, require_text
from kafkalite.protocol.messages.alter_user_scram_credentials import (
    ALTER_USER_SCRAM_CREDENTIALS,
    AlterUserScramCredentialsRequest,
    ScramCredentialDeletion,
)
from kafkalite.protocol.messages.describe_user_scram_credentials import (
    DESCRIBE_USER_SCRAM_CREDENTIALS,
    DescribeUserScramCredentialsRequest,
    UserName,
)
from kafkalite.protocol.scram import MAX_ITERATIONS, MIN_ITERATIONS, SCRAMS, SCRAMS_BY_NUMBER


async def describe(cluster: Cluster, users: list[str] | None) -> dict[str, dict[str, int]]:
    async def attempt(batch: list[str]) -> dict[str, dict[str, int]]:
        request = DescribeUserScramCredentialsRequest([UserName(name) for name in batch])
        # Changes go through the controller, so it is the first to know of them.
        response = await cluster.ask_controller(DESCRIBE_USER_SCRAM_CREDENTIALS, request)
        check(response.error_code, "describe users", response.error_message)
        for result in response.results:
            check(result.error_code, f"describe user {result.user!r}", result.error_message)
        return {
            result.user: {
                SCRAMS_BY_NUMBER[info.mechanism].name: info.iterations
                for info in result.credential_infos
                if info.mechanism in SCRAMS_BY_NUMBER
            }
            for result in response.results
        }

    found: dict[str, dict[str, int]] = {}
    everybody: list[str] = []
    for batch in [everybody] if users is None else in_batches(users):
        found |= await cluster.retry(attempt, batch)
    return found


async def set_password(
    cluster: Cluster, user: str, password: str, mechanism: str, iterations: int
) -> None:
    require_text("user", user)
    require_choice("mechanism", mechanism, SCRAMS)
    require_int("iterations", iterations, MIN_ITERATIONS, MAX_ITERATIONS)
    if not (isinstance(password, str) and password):
        raise ValueError("password must be a str, and not empty")
    scram = SCRAMS[mechanism]
    upsertion = await trio.to_thread.run_sync(scram.upsertion, user, password, iterations)
    request = AlterUserScramCredentialsRequest(upsertions=[upsertion])
    await _alter(cluster, request, f"set the password of {user!r}")


async def delete_password(cluster: Cluster, user: str, mechanism: str) -> None:
    require_text("user", user)
    require_choice("mechanism", mechanism, SCRAMS)
    deletion = ScramCredentialDeletion(user, SCRAMS[mechanism].number)
    request = AlterUserScramCredentialsRequest([deletion])

    async def is_gone() -> bool:
        question = DescribeUserScramCredentialsRequest([UserName(user)])
        response = await cluster.ask_controller(DESCRIBE_USER_SCRAM_CREDENTIALS, question)
        held = (info.mechanism for result in response.results for info in result.credential_infos)
        return deletion.mechanism not in held

    await _alter(cluster, request, f"delete the password of {user!r}", is_gone)


async def _alter(
    cluster: Cluster,
    request: AlterUserScramCredentialsRequest,
    action: str,
    is_made: Callable[[], Awaitable[bool]] | None = None,
) -> None:
    api = ALTER_USER_SCRAM_CREDENTIALS
    await change(cluster, action, api, request, lambda r: r.results[0], is_made)
