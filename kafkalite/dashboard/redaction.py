"""Takes the secrets out of a znode's data before it leaves the server."""

import json
import re
from typing import Any

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|jaas|scram|credential|token|hmac|salt|key|pwd|user.?info"
    r"|(?<![a-z])pass(?![a-z])",
    re.I,
)
# Whatever a setting is called, its value may be a login: `password="x"`, `://user:x@`, or a PEM.
_SECRET_TEXT = re.compile(
    r"""(passw\w*|pwd|\bpass|secret|token|key)[\\"']*\s*[=:]|://[^/\s]*:[^/\s]*@|PRIVATE KEY""",
    re.I,
)


def redact(data: bytes) -> str:
    """Kafka's znodes are JSON. There is no telling what is in any other, so it is hidden whole."""
    if not data:
        return ""
    try:
        return json.dumps(_redact(json.loads(data)), indent=2, ensure_ascii=True)
    except (ValueError, RecursionError):
        return f"{HIDDEN} ({len(data):,} bytes that are not JSON)"


def _redact(value: Any) -> Any:
    match value:
        case dict():
            return {k: HIDDEN if _SECRET_NAME.search(k) else _redact(v) for k, v in value.items()}
        case list():
            return [_redact(each) for each in value]
        case str() if _SECRET_TEXT.search(value) or _is_json_with_a_secret(value):
            return HIDDEN
    return value


def _is_json_with_a_secret(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    try:
        inner = json.loads(text)
    except ValueError:
        return False
    return bool(_redact(inner) != inner)
