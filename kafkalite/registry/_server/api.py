"""Confluent's REST API: each route, and the function that answers it."""

import logging
from collections.abc import Callable
from typing import Any, get_args

from kafkalite.registry._model import Code, RegistryError, SchemaType
from kafkalite.registry._server import configuring, deleting, registering
from kafkalite.registry._server.request import Request
from kafkalite.registry._server.state import Entry, guid_of

logger = logging.getLogger(__name__)

Handler = Callable[[Request], Any]  # gives JSON's values, or bytes to send as they are


def _describe(request: Request, entry: Entry, serialized: bool = False) -> dict[str, Any]:
    """One who sends a descriptor gets one back: confluent-kafka keeps the reply, to read with."""
    described = entry.to_json() | {"guid": guid_of(entry.schema)}
    serialized |= request.query.get("format") == "serialized"
    if serialized and entry.schema.type == "PROTOBUF":
        with registering.as_invalid():
            described["schema"] = registering.parse_stored(request.state, entry.schema).serialized()
    return described | ({"deleted": True} if entry.deleted else {})


def _wants_deleted(request: Request) -> bool:
    return request.flag("deleted") or request.flag("deletedOnly")


def _has_prefix(request: Request, subject: str) -> bool:
    prefix = request.query.get("subjectPrefix", "")
    return subject.startswith(prefix.removeprefix(":*:").removeprefix(":.:"))


def _list_subjects(request: Request) -> list[str]:
    found = []
    for subject, versions in sorted(request.state.subjects.items()):
        is_deleted = all(each.deleted for each in versions.values())
        is_wanted = _wants_deleted(request) if is_deleted else not request.flag("deletedOnly")
        if is_wanted and _has_prefix(request, subject):
            found.append(subject)
    return request.page(found)


def _list_versions(request: Request) -> list[int]:
    entries, only = request.versions(_wants_deleted(request)), request.flag("deletedOnly")
    return request.page([each.version for each in entries if each.deleted or not only])


def _get_version(request: Request) -> dict[str, Any]:
    return _describe(request, request.version(request.flag("deleted")))


def _referenced_by(request: Request) -> list[int]:
    found = deleting.referrers(request.state, [request.version(deleted=True)])
    return request.page(sorted({each.id for each in found}))


def _register(request: Request) -> dict[str, Any]:
    registering.check_subject(request.subject)
    candidate = registering.Candidate(request)
    entry, warnings = registering.register(request, candidate)
    for warning in warnings:
        logger.warning("Version %d of %r: %s", entry.version, entry.subject, warning)
    return _describe(request, entry, candidate.parsed.came_serialized)


def _look_up(request: Request) -> dict[str, Any]:
    entries = request.versions(request.flag("deleted"))
    entries.sort(key=lambda each: not each.deleted)
    candidate = registering.Candidate(request)
    if entry := candidate.find_in(entries):
        return _describe(request, entry, candidate.parsed.came_serialized)
    raise RegistryError(f"Schema not found in subject '{request.subject}'.", Code.NO_SCHEMA)


def _check(request: Request) -> dict[str, Any]:
    entries = request.state.versions(request.subject)
    if "version" in request.path and (entries or request.version_number() != -1):
        if not entries:
            raise RegistryError(f"Version {request.version_number()} not found.", Code.NO_VERSION)
        entries = [request.version(deleted=False)]
    candidate = registering.Candidate(request)
    candidate.check_new()
    problems = candidate.problems(entries)
    reply: dict[str, Any] = {"is_compatible": all(each.is_warning for each in problems)}
    if request.flag("verbose"):
        reply["messages"] = [f"{'Warning: ' * each.is_warning}{each}" for each in problems]
    return reply


def _list_schemas(request: Request) -> list[dict[str, Any]]:
    entries = request.state.entries(request.flag("deleted"))
    entries = [each for each in entries if _has_prefix(request, each.subject)]
    if request.flag("latestOnly"):
        entries = list({each.subject: each for each in entries}.values())
    return [_describe(request, each) for each in request.page(entries)]


def _uses(request: Request) -> list[Entry]:
    if "guid" in request.path:
        name = request.path["guid"].lower()
        id = min(request.state.ids.get(name, ()), default=-1)
    else:
        name = request.path["id"]
        id = int(name) if name.isdecimal() and len(name) < 12 else -1
    if id not in request.state.uses:
        raise RegistryError(f"Schema {name[:40]} not found.", Code.NO_SCHEMA)
    return [entry for _, entry in sorted(request.state.uses[id].items())]


def get_schema(request: Request) -> dict[str, Any]:
    reply = _describe(request, _uses(request)[0])
    for name in "subject", "version", "id", "deleted":
        reply.pop(name, None)
    return reply | ({"maxId": request.state.last_id} if request.flag("fetchMaxId") else {})


def _versions_of_id(request: Request) -> list[dict[str, Any]]:
    uses = [each for each in _uses(request) if request.flag("deleted") or not each.deleted]
    return [{"subject": each.subject, "version": each.version} for each in uses]


def _subjects_of_id(request: Request) -> list[str]:
    return request.page(sorted({each["subject"] for each in _versions_of_id(request)}))


def _bare(handler: Handler) -> Handler:
    return lambda request: handler(request)["schema"].encode()


_VERSION = "/subjects/{subject}/versions/{version}"

ROUTES: dict[tuple[str, str], Handler] = {
    ("GET", "/"): lambda request: {},
    ("GET", "/contexts"): lambda request: ["."],
    ("GET", "/subjects"): _list_subjects,
    ("POST", "/subjects/{subject}"): _look_up,
    ("DELETE", "/subjects/{subject}"): deleting.delete_subject,
    ("GET", "/subjects/{subject}/versions"): _list_versions,
    ("POST", "/subjects/{subject}/versions"): _register,
    ("GET", _VERSION): _get_version,
    ("DELETE", _VERSION): deleting.delete_version,
    ("GET", f"{_VERSION}/schema"): _bare(_get_version),
    ("GET", f"{_VERSION}/referencedby"): _referenced_by,
    ("POST", "/compatibility/subjects/{subject}/versions"): _check,
    ("POST", f"/compatibility{_VERSION}"): _check,
    ("GET", "/schemas"): _list_schemas,
    ("GET", "/schemas/types"): lambda request: list(get_args(SchemaType)),
    ("GET", "/schemas/guids/{guid}"): get_schema,
    ("GET", "/schemas/ids/{id}"): get_schema,
    ("GET", "/schemas/ids/{id}/schema"): _bare(get_schema),
    ("GET", "/schemas/ids/{id}/subjects"): _subjects_of_id,
    ("GET", "/schemas/ids/{id}/versions"): lambda request: request.page(_versions_of_id(request)),
}
for _scope in "", "/{subject}":
    ROUTES |= {
        ("GET", f"/config{_scope}"): configuring.get_config,
        ("PUT", f"/config{_scope}"): configuring.put_config,
        ("DELETE", f"/config{_scope}"): configuring.delete_config,
        ("GET", f"/mode{_scope}"): configuring.get_mode,
        ("PUT", f"/mode{_scope}"): configuring.put_mode,
        ("DELETE", f"/mode{_scope}"): configuring.delete_mode,
    }
