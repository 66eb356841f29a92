"""From a `jdbc:` URL to the arguments of a Python driver. No message repeats a password."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

Product = Literal["sqlite", "postgresql", "mysql"]

_FORMS = (
    "Use jdbc:sqlite:FILE, jdbc:postgresql://HOST:PORT/DATABASE, "
    "jdbc:mariadb://HOST:PORT/DATABASE or jdbc:mysql://HOST:PORT/DATABASE."
)
_SERVER = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?::([0-9]{1,5}))?")
_CONNECT_TIMEOUT_S = 10

# These tune a Java driver, or ask for what is always so here.
_NO_EFFECT = {
    "sqlite": "",
    "postgresql": """stringtype reWriteBatchedInserts defaultRowFetchSize tcpKeepAlive
        binaryTransfer loggerLevel assumeMinServerVersion preparedStatementCacheQueries""",
    "mysql": """allowPublicKeyRetrieval autoReconnect cachePrepStmts defaultFetchSize
        nullCatalogMeansCurrent permitMysqlScheme prepStmtCacheSize prepStmtCacheSqlLimit
        rewriteBatchedStatements tcpKeepAlive tinyInt1isBit useBulkStmts useCursorFetch
        useLegacyDatetimeCode useServerPrepStmts useUnicode characterEncoding""",
}


@dataclass(frozen=True, repr=False)
class Address:
    product: Product
    arguments: dict[str, Any]


class _Parameters:
    """Hands out each parameter, so that those left over can be refused."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._left = {name.lower(): (name, text) for name, text in given.items()}
        self._known: list[str] = []

    def text(self, name: str) -> str | None:
        self._known.append(name)
        return self._left.pop(name.lower(), (name, None))[1]

    def choice(self, name: str, meanings: Mapping[str, Any]) -> Any:
        if (text := self.text(name)) is None:
            return None
        for spelling, meaning in meanings.items():
            if spelling.lower() == text.lower():
                return meaning
        raise ValueError(f"The parameter {name} must be one of: {', '.join(meanings)}.")

    def flag(self, name: str) -> bool | None:
        meanings = {"true": True, "false": False, "on": True, "off": False, "": True}
        flag: bool | None = self.choice(name, meanings)
        return flag

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not re.fullmatch("[0-9]{1,9}", text):
            raise ValueError(f"The parameter {name} must be a whole number.")
        return None if text is None else int(text)

    def refuse_the_rest(self, product: Product) -> None:
        for name in _NO_EFFECT[product].lower().split():
            self._left.pop(name, None)
        for name, text in self._left.values():
            # With no value, it may be the end of a password that holds an unescaped "&".
            shown = f"The parameter {name[:60]!r}" if text else "A parameter with no value"
            raise ValueError(f"{shown} is not supported. These are: {', '.join(self._known)}.")


def parse_url(url: str, properties: Mapping[str, str], zone: str = "UTC") -> Address:
    """`properties` are parameters from outside the URL, which wins. Raises `ValueError`."""
    found = re.fullmatch(r"jdbc:(\w+):([^?]*)(?:\?(.*))?", url, re.DOTALL | re.IGNORECASE)
    if not found or "\0" in unquote(url):
        raise ValueError(f"This is not a JDBC URL. {_FORMS}")
    if found[1].lower() not in _PRODUCTS:
        raise ValueError(f"There is no driver for {found[1][:40]}. {_FORMS}")
    product, translate = _PRODUCTS[found[1].lower()]
    parameters = _Parameters({**properties, **dict(parse_qsl(found[3] or "", True))})
    arguments = translate(found[2], parameters, zone)
    parameters.refuse_the_rest(product)
    return Address(product, {name: one for name, one in arguments.items() if one is not None})


def _sqlite(path: str, given: _Parameters, zone: str) -> dict[str, Any]:
    if path.startswith("file:"):
        path = unquote(path.removeprefix("file:").removeprefix("//"))
    if not path or path.startswith(":"):
        raise ValueError("Name a file, as in jdbc:sqlite:shop.db. Tasks cannot share memory.")
    # SQLite has no logins, and Java's driver takes no notice of one either.
    given.text("user")
    given.text("password")
    journals = {name: name for name in ("DELETE", "TRUNCATE", "PERSIST", "WAL")}
    return {
        "path": path,
        "busy_timeout": given.number("busy_timeout"),
        "foreign_keys": given.flag("foreign_keys"),
        "journal_mode": given.choice("journal_mode", journals),
    }


def _postgresql(place: str, given: _Parameters, zone: str) -> dict[str, Any]:
    servers, database = _servers(place if place.startswith("//") else f"///{place}", 5432)
    modes = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
    wants_tls = given.flag("ssl")
    options = given.text("options") or ""
    if schemas := given.text("currentSchema"):
        options += " -c search_path=" + re.sub(r"[\s\\]", r"\\\g<0>", schemas)
    targets = {"any": "any", "primary": "primary", "master": "primary", "secondary": "standby"}
    timeouts = [given.number("connectTimeout"), given.number("loginTimeout")]
    return {
        "host": ",".join(host for host, _ in servers),
        "port": ",".join(str(port) for _, port in servers),
        "dbname": database,
        "user": given.text("user"),
        "password": given.text("password"),
        "sslmode": given.choice("sslmode", {mode: mode for mode in modes})
        or ("verify-full" if wants_tls else None),
        **{name: given.text(name) for name in ("sslrootcert", "sslcert", "sslkey", "sslpassword")},
        "connect_timeout": min(filter(None, timeouts), default=_CONNECT_TIMEOUT_S),
        "tcp_user_timeout": (given.number("socketTimeout") or 0) * 1000 or None,
        "application_name": given.text("ApplicationName"),
        "target_session_attrs": given.choice("targetServerType", targets),
        "options": options.strip() or None,
        "prepare_threshold": given.number("prepareThreshold"),
    }


def _mysql(place: str, given: _Parameters, zone: str) -> dict[str, Any]:
    servers, database = _servers(place, 3306)
    if len(servers) > 1:
        raise ValueError("Name one server. The driver does not fail over among several.")
    for name in ("serverTimezone", "connectionTimeZone"):
        if given.text(name) not in (None, zone):
            raise ValueError(f"The parameter {name} must agree with db.timezone, which is {zone}.")
    zero_dates = {"exception": False, "convertToNull": True, "CONVERT_TO_NULL": True}
    return {
        "host": servers[0][0],
        "port": servers[0][1],
        "database": database,
        "user": given.text("user"),
        "password": given.text("password"),
        "tls": _mysql_tls(given),
        "authority": given.text("serverSslCert"),
        "connect_timeout": (given.number("connectTimeout") or 0) / 1000 or _CONNECT_TIMEOUT_S,
        "read_timeout": (given.number("socketTimeout") or 0) / 1000 or None,
        "zero_dates_are_null": given.choice("zeroDateTimeBehavior", zero_dates),
    }


def _mysql_tls(given: _Parameters) -> str:
    """MySQL's driver and MariaDB's each have an old and a new way to say it."""
    mysql = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
    mariadb = ("disable", "PREFERRED", "trust", "verify-ca", "verify-full")
    mode = given.choice("sslMode", dict(zip(mysql + mariadb, mysql + mysql, strict=True)))
    uses, requires = given.flag("useSSL"), given.flag("requireSSL")
    verifies, trusts = given.flag("verifyServerCertificate"), given.flag("trustServerCertificate")
    if mode:
        return str(mode)
    if uses is False:
        return "DISABLED"
    if verifies:
        return "VERIFY_CA"
    if not (uses or requires):
        return "PREFERRED"
    return "REQUIRED" if trusts or verifies is False else "VERIFY_IDENTITY"


def _servers(place: str, usual_port: int) -> tuple[list[tuple[str, int]], str | None]:
    if "@" in place:
        raise ValueError("Give the login in connection.user and connection.password.")
    hosts, _, database = place.removeprefix("//").partition("/")
    servers = []
    for text in hosts.split(","):
        found = _SERVER.fullmatch(text)
        if not (found and place.startswith("//") and 0 < int(found[3] or usual_port) < 2**16):
            raise ValueError(f"The host or the port is malformed. {_FORMS}")
        servers.append((found[1] or found[2] or "localhost", int(found[3] or usual_port)))
    return servers, unquote(database) or None


_PRODUCTS: dict[str, tuple[Product, Callable[[str, _Parameters, str], dict[str, Any]]]] = {
    "sqlite": ("sqlite", _sqlite),
    "postgresql": ("postgresql", _postgresql),
    "mysql": ("mysql", _mysql),
    "mariadb": ("mysql", _mysql),
}
