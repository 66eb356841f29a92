"""The user that a client certificate stands for, named as Kafka would, so that ACLs carry over."""

import re
from dataclasses import dataclass
from typing import Any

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
# By ASN.1 tag: UTF8String, PrintableString, TeletexString, IA5String and BMPString.
_ENCODINGS = {0x0C: "utf-8", 0x13: "ascii", 0x14: "latin-1", 0x16: "ascii", 0x1E: "utf-16-be"}
_RULE = re.compile(r"\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)")
_DEFAULT_RULE = ("(?s)(.*)", "$1", "")  # the whole subject, as it is


def subject_of(certificate: bytes) -> str:
    """As Java prints it (RFC 2253), such as CN=alice,O=Example. OpenSSL has checked the DER."""
    from asn1crypto import x509  # Only a listener that asks for certificates needs it.

    names = x509.Certificate.load(certificate).subject.chosen
    return ",".join("+".join(map(_attribute, name)) for name in reversed(list(names)))


def _attribute(pair: Any) -> str:
    from asn1crypto import parser

    # The value is taken raw: Java goes by its tag, and not by the type that its OID calls for.
    oid, value = pair["type"].dotted, pair.contents[parser.peek(pair.contents) :]
    if oid not in _KEYWORDS or value[0] not in _ENCODINGS:
        return f"{_KEYWORDS.get(oid, oid)}=#{value.hex()}"
    *_, content, _trailer = parser.parse(value)
    text = content.decode(_ENCODINGS[value[0]])
    text = re.sub(r'[,=+<>#;"\\]', r"\\\g<0>", text).replace("\0", "\\00")
    text = re.sub(r"\A[ \r]+|[ \r]+\Z", lambda blanks: "\\" + "\\".join(blanks[0]), text)
    return f"{_KEYWORDS[oid]}={text}"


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
        self._rules: list[_Rule] = []
        rest = text.strip() or "DEFAULT"
        while rest:
            if not (match := _RULE.match(rest)):
                raise BadSetting(MAPPING_RULES, "List RULE:pattern/replacement/[L|U] or DEFAULT.")
            pattern, replacement, case = _DEFAULT_RULE if match[1] is None else match.groups()
            try:
                self._rules.append(_Rule(re.compile(pattern, re.ASCII), replacement, case))
            except re.error as error:
                raise BadSetting(MAPPING_RULES, f"Python cannot read a pattern: {error}.") from None
            rest = rest[match.end() :]

    def name_for(self, subject: str) -> str | None:
        names = (rule.apply(subject) for rule in self._rules if rule.pattern.fullmatch(subject))
        return next(names, None)
