"""The statements about connectors. A Connect worker keeps those, so no command is stored."""

from http import HTTPStatus
from typing import TYPE_CHECKING

import msgspec

from kafkalite.connect._remote.status import CLASS, ConnectorStatus
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._server.descriptions import Descriptions, Json
from kafkalite.sql._settings import Session
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.text import quote_name
from kafkalite.web.errors import HttpError
from kafkalite.web.remote import Refusal

if TYPE_CHECKING:
    from kafkalite.sql._server.service import Service


class Connectors:
    def __init__(self, service: "Service") -> None:
        self._service = service

    @property
    def _worker(self) -> ConnectWorker:
        if not (worker := self._service.settings.connect):
            raise SqlError(
                "This server knows no Connect worker. Set ksql.connect.url, or start a local "
                "cluster with: kl-cluster up --with sql,connect"
            )
        return worker

    async def run(self, statement: s.AboutConnectors, session: Session) -> Json:
        match statement:
            case s.CreateConnector():
                return await self._create(statement)
            case s.DropConnector():
                return await self._drop(statement)
            case s.DescribeConnector(name):
                return await self._describe(name, session)
            case s.ShowConnectors(kind):
                found = await self._worker.connectors()
                listed = [_summary(each) for each in found if kind in (None, each.type.upper())]
                return {"@type": "connector_list", "connectors": listed}
        plugins = [
            {"className": each.class_name, "type": each.type, "version": each.version}
            for each in await self._worker.plugins()
        ]
        return {"@type": "connector_plugins_list", "connectorsPlugins": plugins}

    async def check(self, statement: s.CreateConnector) -> list[str]:
        """Returns the worker's warnings."""
        config = _config(statement)
        if not (class_name := config.get(CLASS, "").strip()):
            raise SqlError(f"Say which connector it is, with '{CLASS}'.", statement.at)
        try:
            problems = await self._worker.validate(config)
        except Refusal as refusal:
            raise SqlError(f"Validation error: {refusal}", statement.at) from None
        if errors := [f"{it.key} - {it.message}" for it in problems if not it.is_warning]:
            raise SqlError("Validation error: " + "\n".join(errors), statement.at)
        kinds = {
            plugin.type.upper()
            for plugin in await self._worker.plugins()
            if f".{plugin.class_name}".endswith((f".{class_name}", f".{class_name}Connector"))
        }
        if kinds == {"SOURCE", "SINK"} - {statement.kind}:
            (kind,) = kinds
            message = f"{class_name} is a {kind.lower()}. Write CREATE {kind} CONNECTOR."
            raise SqlError(message, statement.at)
        return list(map(str, problems))

    async def _create(self, statement: s.CreateConnector) -> Json:
        name = statement.name.text
        if name.upper() in map(str.upper, await self._worker.names()):
            message = f"Connector {name} already exists"
            if statement.if_not_exists:
                return _warning(message)
            raise HttpError(message, HTTPStatus.CONFLICT)
        warnings = [{"message": message} for message in await self.check(statement)]
        try:
            info = await self._worker.create(_config(statement))
        except Refusal as refusal:
            raise HttpError(f"Failed to create connector: {refusal}", refusal.status) from None
        return {"@type": "connector_info", "info": info, "warnings": warnings}

    async def _drop(self, statement: s.DropConnector) -> Json:
        name = statement.name.text
        try:
            await self._worker.delete(name)
        except Refusal as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise HttpError(f"Failed to drop connector: {refusal}", refusal.status) from None
            if statement.if_exists:
                return _warning(await self._absent(name))
            raise HttpError(await self._absent(name), refusal.status) from None
        return {"@type": "drop_connector", "connectorName": name}

    async def _describe(self, name: s.Name, session: Session) -> Json:
        if not (status := await self._worker.connector(name.text)):
            raise HttpError(await self._absent(name.text), HTTPStatus.NOT_FOUND)
        topics = await self._worker.topics(name.text)
        described = msgspec.to_builtins(status)
        del described["config"]
        return {
            "@type": "connector_description",
            "connectorClass": status.class_name,
            "status": described,
            "sources": await Descriptions(self._service, session).sources_on(topics),
            "topics": topics,
        }

    async def _absent(self, name: str) -> str:
        """One that was not made in SQL has a name in lower case, which needs quotes here."""
        spellings = {each: quote_name(each) for each in await self._worker.names()}
        same = [quoted for each, quoted in spellings.items() if each.upper() == name.upper()]
        hint = f" Did you mean {same[0]}?" if same else did_you_mean(name, spellings.values())
        return f"Connector '{name}' does not exist.{hint}"


def _config(statement: s.CreateConnector) -> dict[str, str]:
    return dict(statement.settings) | {"name": statement.name.text}


def _warning(message: str) -> Json:
    return {"@type": "warning_entity", "message": message}


def _summary(status: ConnectorStatus) -> Json:
    if (state := status.connector.state) == "RUNNING":
        word = "WARNING" if status.tasks and not status.running else state
        state = f"{word} ({status.running}/{len(status.tasks)} tasks RUNNING)"
    return {
        "name": status.name,
        "type": status.type,
        "className": status.class_name,
        "state": state,
    }
