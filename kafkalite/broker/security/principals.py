"""The user that a client certificate stands for, named as Kafka would, so that ACLs carry over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kafkalite.net.security_settings import BadSetting

MAPPING_RULES = "ssl.principal.mapping.rules"

_KEYWORDS = {
    "2.5.4.3": "CN",
    "2.5.4.6": "C",
    "2.5.4.7": "L",
    "2.5.4.8": "ST",
    "2.5.4.9": "STREET",
    "2.5.4.10": "O",
    "2.5.4.11": "OU",
    "0.9.2342.19200300.100.1.1": "UID",
    "0.9.2342.19200300.100.1.25": "DC",
}
_ENCODINGS = {0x0C: "utf-8", 0x13: "ascii", 0x14: "latin-1", 0x16: "ascii", 0x1E: "utf-16-be"}
_VERSION_TAG = 0xA0
_RULE = re.compile(r"\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)")


@dataclass(frozen=True)
class _Element:
    """One value in DER, the encoding of certificates."""

    whole: bytes
    content: bytes

    def __iter__(self) -> Iterator["_Element"]:
        rest = self.content
        while rest:
            start, size = 2, rest[1]
            if size & 0x80:
                start += size & 0x7F
                size = int.from_bytes(rest[2:start])
            yield _Element(rest[: start + size], rest[start : start + size])
            rest = rest[start + size :]


def subject_of(certificate: bytes) -> str:
    """In the form of RFC 2253, such as CN=alice,O=Example. OpenSSL has checked the certificate."""
    [outer] = _Element(b"", certificate)
    fields = [field for field in next(iter(outer)) if field.whole[0] != _VERSION_TAG]
    _serial, _algorithm, _issuer, _validity, subject, *_ = fields
    return ",".join("+".join(_attribute(*pair) for pair in part) for part in [*subject][::-1])


def _attribute(kind: _Element, value: _Element) -> str:
    oid = _dotted(kind.content)
    if oid not in _KEYWORDS or value.whole[0] not in _ENCODINGS:
        return f"{_KEYWORDS.get(oid, oid)}=#{value.whole.hex()}"
    text = value.content.decode(_ENCODINGS[value.whole[0]])
    text = re.sub(r'[,=+<>#;"\\]', r"\\\g<0>", text).replace("\0", "\\00")
    text = re.sub(r"\A +| +\Z", lambda spaces: "\\ " * len(spaces[0]), text)
    return f"{_KEYWORDS[oid]}={text}"


def _dotted(oid: bytes) -> str:
    numbers, number = [], 0
    for byte in oid:
        number = number << 7 | byte & 0x7F
        if not byte & 0x80:
            numbers.append(number)
            number = 0
    first = min(numbers[0] // 40, 2)
    return ".".join(map(str, [first, numbers[0] - 40 * first, *numbers[1:]]))


@dataclass(frozen=True)
class _Rule:
    pattern: re.Pattern[str]
    replacement: str
    case: str

    def apply(self, subject: str) -> str:
        name = self.pattern.sub(self._expand, subject)
        return {"L": name.lower(), "U": name.upper()}.get(self.case, name)

    def _expand(self, match: re.Match[str]) -> str:
        """Java's replacements have $1 where Python's have a backslash."""

        def piece(found: re.Match[str]) -> str:
            if found[1]:
                return found[1]
            return match[int(found[2])] or "" if int(found[2]) <= match.re.groups else found[0]

        return re.sub(r"\\(.)|\$([0-9])", piece, self.replacement)


class PrincipalRules:
    """A list of RULE:pattern/replacement/[L|U] and DEFAULT. The first that matches decides."""

    def __init__(self, text: str) -> None:
        self._rules: list[_Rule | None] = []
        rest = text.strip() or "DEFAULT"
        while rest:
            if not (match := _RULE.match(rest)):
                raise BadSetting(MAPPING_RULES, "List RULE:pattern/replacement/[L|U] or DEFAULT.")
            try:
                is_default = match[1] is None
                self._rules.append(
                    None
                    if is_default
                    else _Rule(re.compile(match[1], re.ASCII), match[2], match[3])
                )
            except re.error as error:
                raise BadSetting(MAPPING_RULES, f"Python cannot read a pattern: {error}.") from None
            rest = rest[match.end() :]

    def name_for(self, subject: str) -> str | None:
        for rule in self._rules:
            if rule is None:
                return subject
            if rule.pattern.fullmatch(subject):
                return rule.apply(subject)
        return None
