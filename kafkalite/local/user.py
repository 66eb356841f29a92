"""A login to a secured local cluster, as each kind of client wants to be told of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kafkalite.client import Security

PROTOCOL = "SASL_SSL"
MECHANISM = "SCRAM-SHA-512"


@dataclass(frozen=True)
class User:
    """A name and a password, and the file of the authority that vouches for the brokers."""

    name: str
    password: str = field(repr=False)
    ca_file: str
    mechanism: str = MECHANISM

    @cached_property
    def security(self) -> "Security":
        """The `security` argument of kafkalite's clients."""
        from kafkalite.client import Security  # slow to import

        return Security.from_properties(self.java_settings)

    @property
    def java_settings(self) -> dict[str, str]:
        """For the Java client, and for the file that a command's --command-config names."""
        return {
            "security.protocol": PROTOCOL,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "sasl.mechanism": self.mechanism,
            "sasl.jaas.config": jaas(self.mechanism, username=self.name, password=self.password),
        }

    @property
    def librdkafka_settings(self) -> dict[str, str]:
        """For confluent-kafka, kcat and the other clients that are built on librdkafka."""
        return {
            "security.protocol": PROTOCOL,
            "ssl.ca.location": self.ca_file,
            "sasl.mechanism": self.mechanism,
            "sasl.username": self.name,
            "sasl.password": self.password,
        }


def jaas(mechanism: str, /, **options: str) -> str:
    """A value for sasl.jaas.config."""
    kind = "Plain" if mechanism == "PLAIN" else "Scram"
    module = f"org.apache.kafka.common.security.{kind.lower()}.{kind}LoginModule"
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    pairs = " ".join(f'{name}="{value.translate(escapes)}"' for name, value in options.items())
    return f"{module} required {pairs};"
