"""The level of compatibility and the mode, of one subject or of the whole registry."""

from typing import Any, get_args

from kafkalite.registry._model import Code, Level, Mode, RegistryError
from kafkalite.registry._server import state as records
from kafkalite.registry._server.request import Request


def _one_of(value: object, choices: tuple[str, ...], what: str, code: Code) -> str:
    if isinstance(value, str) and value.upper() in choices:
        return value.upper()
    raise RegistryError(f"Invalid {what}. Use one of {', '.join(choices)}.", code)


def _require_own(request: Request, settings: dict[str | None, Any], what: str, code: Code) -> None:
    if request.scope and request.scope not in settings and not request.flag("defaultToGlobal"):
        message = f"Subject '{request.scope}' does not have subject-level {what} configured."
        raise RegistryError(message, code)


def get_config(request: Request) -> dict[str, Any]:
    configs = request.state.configs
    _require_own(request, configs, "compatibility", Code.NO_LEVEL)
    inherited = configs.get(None, {}) if request.flag("defaultToGlobal") else {}
    return inherited | configs.get(request.scope, {}) | {"compatibilityLevel": request.level()}


def put_config(request: Request) -> dict[str, Any]:
    given = {key: value for key, value in request.read_body(dict).items() if value is not None}
    config: dict[str, Any] = {}
    for key, value in given.items():
        if key in ("compatibility", "compatibilityLevel"):
            level = _one_of(value, get_args(Level), "compatibility level", Code.INVALID_LEVEL)
            config["compatibilityLevel"] = given[key] = level
        elif key == "compatibilityPolicy":
            config[key] = _one_of(value, ("STRICT", "LENIENT"), key, Code.INVALID_LEVEL)
        elif key == "normalize" and isinstance(value, bool):
            config[key] = value
        elif value:
            message = (
                f"Cannot set {key!r:.50}. Set compatibility, compatibilityPolicy or normalize."
            )
            raise RegistryError(message, Code.INVALID_LEVEL)
    if not config:
        raise RegistryError('Give a level, as in {"compatibility": "FULL"}.', Code.INVALID_LEVEL)
    request.require_writable()
    earlier = request.state.configs.get(request.scope, {})
    request.changes.append(records.configure(request.scope, earlier | config))
    return given


def delete_config(request: Request) -> dict[str, Any]:
    _require_own(request, request.state.configs, "compatibility", Code.NO_SUBJECT)
    request.require_writable()
    request.changes.append(records.configure(request.scope, None))
    return get_config(request)


def get_mode(request: Request) -> dict[str, str]:
    _require_own(request, request.state.modes, "mode", Code.NO_MODE)
    return {"mode": request.mode()}


def put_mode(request: Request) -> dict[str, str]:
    state, scope = request.state, request.scope
    mode = _one_of(request.read_body(dict).get("mode"), get_args(Mode), "mode", Code.INVALID_MODE)
    begins_import = mode == "IMPORT" and request.mode() != mode and not request.flag("force")
    if begins_import and (state.versions(scope) if scope else state.entries()):
        message = "Cannot import since found existing subjects. Add force=true to do so anyway."
        raise RegistryError(message, Code.NOT_PERMITTED)
    _change_mode(request, mode)
    return {"mode": mode}


def delete_mode(request: Request) -> dict[str, str]:
    _require_own(request, request.state.modes, "mode", Code.NO_SUBJECT)
    _change_mode(request, None)
    return {"mode": request.mode()}


def _change_mode(request: Request, mode: str | None) -> None:
    if not request.defaults.can_change_mode:
        message = "Mode changes are not allowed, since mode.mutability is false."
        raise RegistryError(message, Code.NOT_PERMITTED)
    request.changes.append(records.set_mode(request.scope, mode))
