"""SCRAM credentials, as they are kept in a user's settings under /config/users."""

import contextlib
from collections.abc import Mapping, Sequence

from kafkalite.broker.metadata.entities import Entity, unescape, user_entity
from kafkalite.broker.metadata.model import Config
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.alter_user_scram_credentials import (
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from kafkalite.protocol.scram import (
    MAX_ITERATIONS,
    MIN_ITERATIONS,
    SCRAMS,
    SCRAMS_BY_NUMBER,
    Credential,
)

Change = ScramCredentialDeletion | ScramCredentialUpsertion

_MAX_SALT_BYTES = 1024


def credentials_in(config: Config) -> dict[str, Credential]:
    """By mechanism. One that is malformed lets nobody in, like one that is absent."""
    found = {}
    for mechanism in SCRAMS:
        with contextlib.suppress(KeyError, ValueError):
            found[mechanism] = Credential.parse(config[mechanism])
    return found


def credentials_of(configs: Mapping[Entity, Config], user: str) -> dict[str, Credential]:
    try:
        return credentials_in(configs.get(user_entity(user), {}))
    except ApiError:
        return {}


def user_names(configs: Mapping[Entity, Config]) -> list[str]:
    paths = (entity.split("/") for entity in configs)
    return sorted(unescape(path[1]) for path in paths if path[0] == "users" and len(path) == 2)


def check_changes(user: str, changes: Sequence[Change]) -> None:
    if not user:
        raise ApiError(ErrorCode.UNACCEPTABLE_CREDENTIAL, "A user's name must not be empty.")
    for change in changes:
        if change.mechanism not in SCRAMS_BY_NUMBER:
            message = "There is no such SCRAM mechanism."
            raise ApiError(ErrorCode.UNSUPPORTED_SASL_MECHANISM, message)
        if isinstance(change, ScramCredentialDeletion):
            continue
        if not MIN_ITERATIONS <= change.iterations <= MAX_ITERATIONS:
            message = f"The iterations must be from {MIN_ITERATIONS} to {MAX_ITERATIONS}."
            raise ApiError(ErrorCode.UNACCEPTABLE_CREDENTIAL, message)
        if not (change.salted_password and 0 < len(change.salt) <= _MAX_SALT_BYTES):
            message = f"It needs a salted password, and a salt of 1 to {_MAX_SALT_BYTES} bytes."
            raise ApiError(ErrorCode.UNACCEPTABLE_CREDENTIAL, message)
    if len({change.mechanism for change in changes}) < len(changes):
        raise ApiError(ErrorCode.DUPLICATE_RESOURCE, "The request changes one credential twice.")


def with_changes(changes: Sequence[Change], config: Config) -> Config:
    """A user's settings after changes that `check_changes` has passed. Its quotas stay."""
    config = dict(config)
    for change in changes:
        scram = SCRAMS_BY_NUMBER[change.mechanism]
        if isinstance(change, ScramCredentialUpsertion):
            credential = scram.credential(change.salted_password, change.salt, change.iterations)
            config[scram.name] = credential.format()
        elif config.pop(scram.name, None) is None:
            raise ApiError(ErrorCode.RESOURCE_NOT_FOUND, f"It has no {scram.name} credential.")
    return config
