"""DescribeAcls, CreateAcls and DeleteAcls. Any broker carries these out, without the controller."""

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING

from kafkalite.broker.api.authorization import on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole, code_and_message, explained
from kafkalite.broker.security.acl_znodes import Edit, check_name
from kafkalite.broker.security.acls import (
    Entries,
    Entry,
    Filter,
    FilterIndex,
    Pattern,
    read_creation,
)
from kafkalite.broker.security.unenforced_acls import why_no_new_acls
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.create_acls import (
    CREATE_ACLS,
    AclCreationResult,
    CreateAclsRequest,
    CreateAclsResponse,
)
from kafkalite.protocol.messages.delete_acls import (
    DELETE_ACLS,
    DeleteAclsFilterResult,
    DeleteAclsMatchingAcl,
    DeleteAclsRequest,
    DeleteAclsResponse,
)
from kafkalite.protocol.messages.describe_acls import (
    DESCRIBE_ACLS,
    AclDescription,
    DescribeAclsRequest,
    DescribeAclsResource,
    DescribeAclsResponse,
)

if TYPE_CHECKING:
    from kafkalite.broker.security.acl_store import AclStore


def _store(context: Context) -> "AclStore":
    if context.services.acls is None:
        message = "The broker has no authorizer. Set authorizer.class.name on every broker."
        raise ApiError(ErrorCode.SECURITY_DISABLED, message)
    return context.services.acls


async def describe_acls(context: Context, request: DescribeAclsRequest) -> DescribeAclsResponse:
    try:
        acls, wanted = _store(context).authorizer.acls, Filter.read(request)
    except ApiError as error:
        return DescribeAclsResponse(0, error.code, error.message)
    response = DescribeAclsResponse()
    for pattern in sorted(filter(wanted.matches_pattern, acls)):
        if found := [AclDescription(*e) for e in sorted(acls[pattern]) if wanted.matches_entry(e)]:
            response.resources.append(DescribeAclsResource(*pattern, found))
    return response


async def create_acls(context: Context, request: CreateAclsRequest) -> CreateAclsResponse:
    results = [AclCreationResult() for _ in request.creations]
    added: defaultdict[Pattern, set[Entry]] = defaultdict(set)
    pending = []
    for creation, result in zip(request.creations, results, strict=True):
        try:
            _store(context)
            pattern, entry = read_creation(creation)
            check_name(pattern)
            added[pattern].add(entry)
            pending.append((pattern, result))
        except ApiError as error:
            result.error_code, result.error_message = error.code, error.message
    edits: dict[Pattern, Edit] = {p: frozenset(entries).union for p, entries in added.items()}
    if edits and (refusal := await why_no_new_acls(context.services.store)):
        failures = dict.fromkeys(edits, refusal)
    else:
        failures = await _store(context).edit(edits) if edits else {}
    for pattern, result in pending:
        if failure := failures.get(pattern):
            result.error_code, result.error_message = failure.code, failure.message
    return CreateAclsResponse(results=results)


async def delete_acls(context: Context, request: DeleteAclsRequest) -> DeleteAclsResponse:
    results = [DeleteAclsFilterResult() for _ in request.filters]
    filters = []
    try:
        store = _store(context)
        await store.refresh()
    except ApiError as error:
        refusal = DeleteAclsFilterResult(error.code, error.message)
        return DeleteAclsResponse(filter_results=[refusal] * len(results))
    for wanted, result in zip(request.filters, results, strict=True):
        try:
            filters.append((Filter.read(wanted), result))
        except ApiError as error:
            result.error_code, result.error_message = error.code, error.message
    await _delete(context, store, filters)
    return DeleteAclsResponse(filter_results=results)


async def _delete(
    context: Context, store: "AclStore", filters: list[tuple[Filter, DeleteAclsFilterResult]]
) -> None:
    """Each ACL is reported under the first filter that matches it."""
    acls = dict(store.authorizer.acls)
    index = FilterIndex([wanted for wanted, _ in filters], acls)
    matches: defaultdict[Pattern, dict[Entry, DeleteAclsFilterResult]] = defaultdict(dict)

    def without_matches(pattern: Pattern, entries: Entries) -> Entries:
        for entry in sorted(entries):
            if (position := index.first_match(pattern, entry)) is not None:
                matches[pattern][entry] = filters[position][1]
        return entries.difference(matches.get(pattern, ()))

    edits: dict[Pattern, Edit] = {}
    for pattern, entries in acls.items():
        await context.pacer.share()
        if without_matches(pattern, entries) != entries:
            edits[pattern] = partial(without_matches, pattern)
    failures = await store.edit(edits)
    for pattern, results in matches.items():
        for entry, result in results.items():
            if failure := failures.get(pattern):
                result.error_code, result.error_message = failure.code, failure.message
            else:
                fields = *pattern, *entry
                result.matching_acls.append(DeleteAclsMatchingAcl(0, None, *fields))


def _refuse_create(context: Context, request: CreateAclsRequest, code: int) -> CreateAclsResponse:
    return CreateAclsResponse(results=[explained(AclCreationResult(code))] * len(request.creations))


def _refuse_delete(context: Context, request: DeleteAclsRequest, code: int) -> DeleteAclsResponse:
    result = explained(DeleteAclsFilterResult(code))
    return DeleteAclsResponse(filter_results=[result] * len(request.filters))


HANDLERS = (
    Handler(
        DESCRIBE_ACLS,
        describe_acls,
        on_cluster(Operation.DESCRIBE),
        code_and_message(DESCRIBE_ACLS),
    ),
    Handler(CREATE_ACLS, create_acls, on_cluster(Operation.ALTER), Whole(_refuse_create)),
    Handler(DELETE_ACLS, delete_acls, on_cluster(Operation.ALTER), Whole(_refuse_delete)),
)
