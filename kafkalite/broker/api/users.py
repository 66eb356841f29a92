"""The APIs that manage SCRAM credentials, and those of a login when they come out of turn."""

from collections import defaultdict
from functools import partial

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import repeated
from kafkalite.metadata.entities import user_entity
from kafkalite.protocol.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    AlterUserScramCredentialsResponse,
    AlterUserScramCredentialsResult,
)
from kafkalite.protocol.describe_user_scram_credentials import (
    CredentialInfo,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
)
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.sasl_authenticate import SaslAuthenticateRequest, SaslAuthenticateResponse
from kafkalite.protocol.sasl_handshake import SaslHandshakeRequest, SaslHandshakeResponse
from kafkalite.protocol.scram import SCRAMS
from kafkalite.security import users


async def sasl_handshake(context: Context, request: SaslHandshakeRequest) -> SaslHandshakeResponse:
    """A login is over before any handler runs: see `broker/login.py`."""
    return SaslHandshakeResponse(ErrorCode.ILLEGAL_SASL_STATE)


async def sasl_authenticate(
    context: Context, request: SaslAuthenticateRequest
) -> SaslAuthenticateResponse:
    return SaslAuthenticateResponse(ErrorCode.ILLEGAL_SASL_STATE, "No login is under way.")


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


async def alter_user_scram_credentials(
    context: Context, request: AlterUserScramCredentialsRequest
) -> AlterUserScramCredentialsResponse:
    """Each user's changes are made together or not at all."""
    by_user: defaultdict[str, list[users.Change]] = defaultdict(list)
    for deletion in request.deletions:
        by_user[deletion.name].append(deletion)
    for upsertion in request.upsertions:
        by_user[upsertion.name].append(upsertion)
    response = AlterUserScramCredentialsResponse()
    for name, changes in by_user.items():
        await context.pacer.share()
        result = AlterUserScramCredentialsResult(name)
        try:
            users.check_changes(name, changes)
            edit = partial(users.with_changes, changes)
            await context.services.entities.edit(user_entity(name), edit)
        except ApiError as error:
            result.error_code, result.error_message = error.code, error.message
        response.results.append(result)
    return response
