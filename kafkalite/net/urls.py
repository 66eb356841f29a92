"""The address of an HTTP server, as people type it."""

from urllib.parse import quote, unquote, urlsplit

Login = tuple[str, str]


def split_login(text: str, login: Login | None, example: str) -> tuple[str, Login | None]:
    """Return the address without its login, which wins over the one that is given.

    The ValueError shows the example and not the text, which may hold a password.
    """
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.query:
            raise ValueError
    except ValueError:
        raise ValueError(f"the address must look like {example}") from None
    if url.username:
        login = unquote(url.username), unquote(url.password or "")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}", login


def path_part(text: str) -> str:
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)  # ".." is a step up
