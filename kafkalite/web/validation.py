"""Says in plain words what msgspec found wrong with a request."""

import re

import msgspec

_TYPES = {"int": "a whole number", "float": "a number", "str": "text", "bool": "true or false"}
_WORDINGS = [
    (r"Expected `\w+` >= (\S+)", "{field} must be at least {0}"),
    (r"Expected `\w+` <= (\S+)", "{field} must be at most {0}"),
    (r"Expected `\w+` of length >= 1", "{field} must not be empty"),
    (r"Expected `str` of length <= (\d+)", "{field} may have at most {0} characters"),
    (r"Expected `\w+` of length <= (\d+)", "{field} may have at most {0} entries"),
    (r"Expected `str` matching regex .*", "{field} is not well formed"),
    (r"Expected `(int|float|str|bool)\b.*`, got .*", "{field} must be {0}"),
    (r"(?:Integer value|Number) out of range", "{field} is too large"),
    (r"Invalid enum value (.*)", "{field} cannot be {0}"),
    (r"Object missing required field `(\w+)`", "The value for {0} is missing"),
]


def explain(error: msgspec.ValidationError) -> str:
    problem, _, path = str(error).partition(" - at `")
    names = re.findall(r"\.(\w+)", path)
    field = f"The value for {names[-1].replace('_', ' ')}" if names else "The request"
    for pattern, wording in _WORDINGS:
        if found := re.fullmatch(pattern, problem):
            details = (_TYPES.get(each, each) for each in found.groups())
            return f"{wording.format(*details, field=field)}."
    return f"{field} has the wrong form."
