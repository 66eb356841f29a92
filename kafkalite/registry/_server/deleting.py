"""A soft delete hides a version, whose id still reads. Only then can it be deleted for good."""

from dataclasses import replace

from kafkalite.registry._model import Code, RegistryError
from kafkalite.registry._server import state as records
from kafkalite.registry._server.request import Request
from kafkalite.registry._server.state import Entry, State


def referrers(state: State, targets: list[Entry], deleted: bool = False) -> list[Entry]:
    wanted = {(each.subject, each.version) for each in targets}
    return [
        entry
        for entry in state.entries(deleted)
        if (entry.subject, entry.version) not in wanted
        and any((each.subject, each.version) in wanted for each in entry.schema.references)
    ]


def delete_subject(request: Request) -> list[int]:
    subject, permanent = request.subject, request.flag("permanent")
    entries, live = request.versions(deleted=True), request.state.versions(request.subject)
    if permanent and live:
        message = f"Subject '{subject}' was not deleted first before being permanently deleted."
        raise RegistryError(message, Code.SUBJECT_NOT_DELETED)
    if not (permanent or live):
        message = f"Subject '{subject}' was soft deleted. Set permanent=true to delete permanently."
        raise RegistryError(message, Code.SUBJECT_DELETED)
    _delete(request, entries if permanent else live)
    # Compaction keeps only the last of these, so it must cover what earlier ones did.
    request.changes.append(records.soft_delete(subject, None if permanent else entries[-1].version))
    return [each.version for each in (entries if permanent else live)]


def delete_version(request: Request) -> int:
    permanent = request.flag("permanent")
    entry = request.version(deleted=permanent or request.version_number() != -1)
    name = f"Subject '{entry.subject}' Version {entry.version}"
    if permanent and not entry.deleted:
        message = f"{name} was not deleted first before being permanently deleted."
        raise RegistryError(message, Code.VERSION_NOT_DELETED)
    if entry.deleted and not permanent:
        message = f"{name} was soft deleted. Set permanent=true to delete permanently."
        raise RegistryError(message, Code.VERSION_DELETED)
    _delete(request, [entry])
    if not permanent:
        request.changes.append(records.store(replace(entry, deleted=True)))
    return entry.version


def _delete(request: Request, entries: list[Entry]) -> None:
    state, subject, permanent = request.state, request.subject, request.flag("permanent")
    request.require_writable()
    # A soft-deleted schema must still read, so what it refers to cannot go for good.
    if found := referrers(state, entries, deleted=permanent):
        names = ", ".join(f"{each.subject} version {each.version}" for each in found[:10])
        message = f"One or more references exist to the schema. Delete these first: {names}."
        raise RegistryError(message, Code.REFERENCED)
    if permanent:
        request.changes += [records.keep_last_id(state.last_id), *map(records.erase, entries)]
    elif len(entries) == len(state.versions(subject)):  # Its settings go with its last version.
        if subject in state.configs:
            request.changes.append(records.configure(subject, None))
        if subject in state.modes:
            request.changes.append(records.set_mode(subject, None))
