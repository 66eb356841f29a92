"""How a client gets into a secured cluster."""

import os
from collections.abc import Mapping
from typing import Literal, Self

from kafkalite.client._options import require_type
from kafkalite.net import security_settings as keys

File = str | os.PathLike[str]

_ARGUMENTS = {
    keys.TRUSTSTORE: "truststore",
    keys.KEYSTORE: "keystore",
    keys.KEY_PASSWORD: "key_password",
}


class Security:
    """TLS, a SASL login, or both. Any number of clients may share one.

    `truststore` is a PEM file of trusted certificates; without it, the system's are used.
    `keystore` is one with this client's key and certificate. What cannot work is a `ValueError`.
    """

    def __init__(
        self,
        *,
        username: str | None = None,
        password: str | None = None,
        mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512",
        tls: bool = True,
        truststore: File | None = None,
        keystore: File | None = None,
        key_password: str | None = None,
        check_hostname: bool = True,
    ) -> None:
        from kafkalite.net.credentials import Credentials
        from kafkalite.net.login import Login
        from kafkalite.net.tls_contexts import Tls

        require_type(bool, tls=tls, check_hostname=check_hostname)  # None must not turn one off
        login = None
        if username is not None or password is not None:
            if not (
                isinstance(username, str) and isinstance(password, str) and username and password
            ):
                raise ValueError("a login needs a username and a password, each a str")
            if mechanism not in keys.MECHANISMS:
                raise ValueError(f"mechanism must be one of {', '.join(keys.MECHANISMS)}")
            login = Login(mechanism, username, password)
        given = zip(_ARGUMENTS, (truststore, keystore, key_password), strict=True)
        values = {key: os.fspath(value) for key, value in given if value is not None}
        if values and not tls:
            raise ValueError(f"{_ARGUMENTS[min(values)]} needs tls=True")
        if not check_hostname:
            values[keys.IDENTIFICATION] = ""
        try:
            self._credentials = Credentials(Tls(values) if tls else None, login)
        except keys.BadSetting as error:
            problem = error.problem.replace(keys.KEY_PASSWORD, "key_password")
            raise ValueError(f"{_ARGUMENTS[error.name]} cannot be used. {problem}") from None

    @classmethod
    def from_properties(cls, source: File | Mapping[str, str]) -> Self:
        """From a Java client's settings, or a file of them. Only those about security are read."""
        from kafkalite.net.credentials import client_credentials
        from kafkalite.system.properties import PropertiesError, read_properties

        if not isinstance(source, Mapping):
            try:
                source = {key: found.value for key, found in read_properties(source).items()}
            except PropertiesError as error:
                raise ValueError(str(error)) from None
        security = cls.__new__(cls)
        security._credentials = client_credentials(source)
        return security
