"""DescribeUserScramCredentials and AlterUserScramCredentials."""

import hmac
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from kafkalite.broker.api.authorization import on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import for_each, repeated
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole, explained
from kafkalite.broker.metadata.entities import user_entity
from kafkalite.broker.security import users
from kafkalite.net.login import Login
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.alter_user_scram_credentials import (
    ALTER_USER_SCRAM_CREDENTIALS,
    AlterUserScramCredentialsRequest,
    AlterUserScramCredentialsResponse,
    AlterUserScramCredentialsResult,
    ScramCredentialUpsertion,
)
from kafkalite.protocol.messages.describe_user_scram_credentials import (
    DESCRIBE_USER_SCRAM_CREDENTIALS,
    CredentialInfo,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
)
from kafkalite.protocol.scram import SCRAMS, SCRAMS_BY_NUMBER


async def describe_user_scram_credentials(
    context: Context, request: DescribeUserScramCredentialsRequest
) -> DescribeUserScramCredentialsResponse:
    configs = context.services.entities.configs
    named = [user.name for user in request.users or ()]
    twice = repeated(named)
    response = DescribeUserScramCredentialsResponse()
    for name in dict.fromkeys(named or users.user_names(configs)):
        await context.pacer.share()
        result = DescribeUserScramCredentialsResult(name)
        if name and name in twice:
            result.error_code = ErrorCode.DUPLICATE_RESOURCE
            result.error_message = "The request names this user more than once."
        elif credentials := users.credentials_of(configs, name):
            result.credential_infos = [
                CredentialInfo(SCRAMS[mechanism].number, credential.iterations)
                for mechanism, credential in credentials.items()
            ]
        elif named:
            result.error_code = ErrorCode.RESOURCE_NOT_FOUND
            result.error_message = "This user has no SCRAM credential."
        else:
            continue
        response.results.append(result)
    return response


def _refuse_describe(
    context: Context, request: DescribeUserScramCredentialsRequest, code: int
) -> DescribeUserScramCredentialsResponse:
    result = explained(DescribeUserScramCredentialsResult(error_code=code))
    results = [result] * len(request.users or ())
    return explained(DescribeUserScramCredentialsResponse(error_code=code, results=results))


async def alter_user_scram_credentials(
    context: Context, request: AlterUserScramCredentialsRequest
) -> AlterUserScramCredentialsResponse:
    """Each user's changes are made together or not at all."""
    by_user: defaultdict[str, list[users.Change]] = defaultdict(list)
    for deletion in request.deletions:
        by_user[deletion.name].append(deletion)
    for upsertion in request.upsertions:
        by_user[upsertion.name].append(upsertion)
    results = {name: AlterUserScramCredentialsResult(name) for name in by_user}

    async def alter(name: str) -> None:
        try:
            await _alter_user(context, name, by_user[name])
        except ApiError as error:
            results[name].error_code, results[name].error_message = error.code, error.message

    caller = context.login.user if context.login else None
    await for_each([name for name in by_user if name != caller], alter)
    if caller is not None and caller in by_user:  # last, since that may end its login
        await alter(caller)
    return AlterUserScramCredentialsResponse(results=list(results.values()))


async def _alter_user(context: Context, name: str, changes: list[users.Change]) -> None:
    services, login = context.services, context.login
    if services.has_sasl and not services.acls:
        raise ApiError(
            ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
            "The broker has logins but no authorizer, so it cannot tell who may change passwords. "
            "Use kl-configs --zookeeper, or set authorizer.class.name and super.users.",
        )
    users.check_changes(name, changes)
    if (own := services.logins.own) and own.username == name:
        await _check_brokers_can_log_in(own, changes)
    sparing: AbstractContextManager[None] = nullcontext()
    if login and login.user == name:
        upsertions = [each for each in changes if isinstance(each, ScramCredentialUpsertion)]
        chosen = users.with_changes(upsertions, {}).get(login.password.mechanism)
        sparing = services.logins.changing(login, chosen)
    with sparing:
        await services.entities.edit(user_entity(name), partial(users.with_changes, changes))


async def _check_brokers_can_log_in(own: Login, changes: list[users.Change]) -> None:
    """Their own password may be set again, but only to what it is."""
    for change in changes:
        if SCRAMS_BY_NUMBER[change.mechanism].name != own.mechanism:
            continue
        if isinstance(change, ScramCredentialUpsertion):
            salted = await own.salted_password(change.salt, change.iterations)
            if hmac.compare_digest(salted, change.salted_password):
                continue
        raise ApiError(
            ErrorCode.UNACCEPTABLE_CREDENTIAL,
            "Brokers log in to each other with this password, and would be locked out. Make a "
            "second user, restart each broker with it, and then change or delete this one.",
        )


def _refuse_alter(
    context: Context, request: AlterUserScramCredentialsRequest, code: int
) -> AlterUserScramCredentialsResponse:
    changes: list[users.Change] = [*request.deletions, *request.upsertions]
    names = dict.fromkeys(change.name for change in changes)
    results = [explained(AlterUserScramCredentialsResult(name, code)) for name in names]
    return AlterUserScramCredentialsResponse(results=results)


HANDLERS = (
    Handler(
        DESCRIBE_USER_SCRAM_CREDENTIALS,
        describe_user_scram_credentials,
        on_cluster(Operation.DESCRIBE),
        Whole(_refuse_describe),
    ),
    Handler(
        ALTER_USER_SCRAM_CREDENTIALS,
        alter_user_scram_credentials,
        on_cluster(Operation.ALTER),
        Whole(_refuse_alter),
    ),
)
