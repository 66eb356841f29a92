"""Kafka's `ssl.*` and `sasl.*` settings: which can be honoured, and the remedy for the others.

Brokers and clients share these. No message repeats a value, since it may be a secret.
"""

import re
from collections.abc import Collection

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

JAAS = "sasl.jaas.config"
KEYSTORE = "ssl.keystore.location"
KEY = "ssl.keystore.key"
CHAIN = "ssl.keystore.certificate.chain"
KEY_PASSWORD = "ssl.key.password"
TRUSTSTORE = "ssl.truststore.location"
TRUSTED = "ssl.truststore.certificates"
IDENTIFICATION = "ssl.endpoint.identification.algorithm"
TLS_PROTOCOL = "ssl.protocol"
TLS_VERSIONS = "ssl.enabled.protocols"
CIPHER_SUITES = "ssl.cipher.suites"

_STORE_TYPES = ("ssl.keystore.type", "ssl.truststore.type")
_SHARED = (
    *(JAAS, KEYSTORE, KEY, CHAIN, KEY_PASSWORD, TRUSTSTORE, TRUSTED, *_STORE_TYPES),
    *(IDENTIFICATION, TLS_PROTOCOL, TLS_VERSIONS, CIPHER_SUITES),
)
_SECURITY = re.compile(
    r"(listener\.name\..+?\.)?(ssl\.|sasl\.|principal\.builder\.|connections\.max\.reauth\.)"
    r"|security\.(?!inter\.broker\.protocol$)|delegation\.token\.",
    re.IGNORECASE,
)
_SECRET = re.compile(r"(password|secret|\.key|jaas\.config)$", re.IGNORECASE)

NO_SUCH_SETTING = "kafkalite has no such setting. Correct or remove it."
_USE_MECHANISM = f"Use {', '.join(MECHANISMS[:-1])} or {MECHANISMS[-1]}."
_REMEDIES = {  # by a part of the name
    "kerberos": f"Kerberos is not spoken. {_USE_MECHANISM}",
    "oauthbearer": f"OAUTHBEARER is not spoken. {_USE_MECHANISM}",
    "delegation.token": "There are no delegation tokens. Remove it, and make SCRAM users.",
    ".class": "No Java class can be loaded. Remove it.",
    "provider": "No Java class can be loaded. Remove it.",
    "store.password": f"A PEM store has no password. For an encrypted key, set {KEY_PASSWORD}.",
}

# Not compiled here, since a broker without security would pay for that at each start.
_WORD = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s="';]+)"""
_OPTION = rf"({_WORD})\s*=\s*({_WORD})"
_LOGIN_MODULE = (
    r"\s*(?:[\w.]+\.)?(\w+)\s+(?i:required|requisite|sufficient|optional)"
    rf"((?:\s*{_WORD}\s*=\s*{_WORD})*+)\s*;\s*"
)
_PEM_BLOCK = r"-----BEGIN ([A-Z ]+)-----([\w\s+/=]+)-----END \1-----"


class BadSetting(ValueError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name} cannot be used. {problem}")
        self.name = name
        self.problem = problem


def is_security_setting(name: str) -> bool:
    return bool(_SECURITY.match(name))


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name.strip()))


def uses_tls(protocol: str) -> bool:
    return protocol.endswith("SSL")


def uses_sasl(protocol: str) -> bool:
    return protocol.startswith("SASL")


def check_setting(name: str, text: str, also_known: Collection[str]) -> None:
    """What can be told without reading any file. An empty value is no value."""
    if not text:
        return
    if name not in _SHARED and name not in also_known:
        remedies = (remedy for part, remedy in _REMEDIES.items() if part in name)
        raise BadSetting(name, next(remedies, NO_SUCH_SETTING))
    if name in _STORE_TYPES and text.upper() != "PEM":
        from kafkalite.system.pem import ONLY_PEM  # It loads ssl, and every command loads this.

        raise BadSetting(name, ONLY_PEM)
    if name == IDENTIFICATION and text.lower() != "https":
        raise BadSetting(name, "Use https, or leave it empty to check no host names.")
    if name == TLS_PROTOCOL and text not in ("TLS", "TLSv1.2", "TLSv1.3"):
        raise BadSetting(name, "Use TLSv1.2 or TLSv1.3.")
    if name in (KEY, CHAIN, TRUSTED):
        inline_pem(name, text)
    if name == JAAS:
        jaas_options(text)
    if "mechanism" in name and not set(split(text.upper())) <= set(MECHANISMS):
        raise BadSetting(name, f"{_USE_MECHANISM} GSSAPI and OAUTHBEARER are not spoken.")


def split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def inline_pem(name: str, text: str) -> str:
    """Put back the line breaks that a properties file has taken out."""
    blocks = re.findall(_PEM_BLOCK, text)
    if not blocks or len(blocks) != text.count("-----BEGIN"):
        raise BadSetting(name, "It must be PEM, with a backslash after each line but the last.")
    lines: list[str] = []
    for kind, body in blocks:
        rows = re.findall(".{1,64}", "".join(body.split()))
        lines += f"-----BEGIN {kind}-----", *rows, f"-----END {kind}-----"
    return "".join(f"{line}\n" for line in lines)


def jaas_options(text: str, mechanism: str | None = None) -> dict[str, str]:
    """The options of the one login module in `sasl.jaas.config`."""
    if not (match := re.fullmatch(_LOGIN_MODULE, text)):
        raise BadSetting(
            JAAS, 'It must look like: ScramLoginModule required username="NAME" password="...";'
        )
    modules = ["PlainLoginModule", "ScramLoginModule"]
    if mechanism:
        modules = [modules[mechanism != "PLAIN"]]
    if match[1] not in modules:
        raise BadSetting(JAAS, f"Its module must be Kafka's {' or '.join(modules)}.")
    options = {_unquote(key): _unquote(value) for key, value in re.findall(_OPTION, match[2])}
    # Kafka's own examples give serviceName, which means something only to Kerberos.
    known = "username", "password", "serviceName"
    if not all(key in known or key.startswith("user_") for key in options):
        raise BadSetting(JAAS, "Its only options are username, password and user_NAME.")
    return options


def _unquote(word: str) -> str:
    if word[0] not in "\"'":
        return word
    controls = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
    return re.sub(r"\\(.)", lambda match: controls.get(match[1], match[1]), word[1:-1])
