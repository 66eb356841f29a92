"""Checks of the arguments that users pass, so that a slip fails where it was made."""

from collections.abc import Collection, Iterable

from kafkalite.net.network import Address


def parse_bootstrap(bootstrap: str | Iterable[str]) -> list[Address]:
    entries = bootstrap.split(",") if isinstance(bootstrap, str) else bootstrap
    addresses = [
        Address.parse(entry.strip().removeprefix("PLAINTEXT://"))
        for entry in entries
        if entry.strip()
    ]
    if not addresses:
        raise ValueError("the bootstrap address is empty; give one such as localhost:9092")
    return [Address(host or "localhost", port) for host, port in addresses]


def names(one_or_many: str | Iterable[str]) -> list[str]:
    """A string is iterable too, and would otherwise be taken for a list of letters."""
    return [one_or_many] if isinstance(one_or_many, str) else list(dict.fromkeys(one_or_many))


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def require_positive(**options: float) -> None:
    for name, value in options.items():
        if not value > 0:
            raise ValueError(f"{name} must be above 0, not {value!r}")


def milliseconds(seconds: float) -> int:
    """A duration as requests carry it, in an int32."""
    return int(min(seconds * 1000, 2**31 - 1))
