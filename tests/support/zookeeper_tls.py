"""Certificates for ZooKeeper and its clients, and a server that speaks only TLS."""

import trustme
from cryptography.hazmat.primitives import serialization

from kafkalite_zk.server import read_config, start_server
from tests.support.ports import free_port
from tests.support.zookeeper import write_config


class Authority:
    def __init__(self, directory):
        self._directory = directory
        self._ca = trustme.CA()
        self.truststore = directory / "ca.pem"
        self._ca.cert_pem.write_to_path(self.truststore)

    def keystore(self, name):
        issued = self._ca.issue_cert(name, common_name=name)
        return write_keystore(self._directory / f"{name}.pem", issued)

    def server_settings(self, prefix, name="127.0.0.1"):
        return {
            f"{prefix}.keyStore.location": self.keystore(name),
            f"{prefix}.trustStore.location": self.truststore,
        }

    def client_settings(self, name="broker"):
        return {
            "zookeeper.ssl.client.enable": "true",
            "zookeeper.ssl.keystore.location": str(self.keystore(name)),
            "zookeeper.ssl.truststore.location": str(self.truststore),
        }


def start_secure(directory, **settings):
    config = write_config(directory, clientPort="", secureClientPort=free_port(), **settings)
    return start_server(read_config(config), log=directory / "log", timeout_s=150)


def write_keystore(path, issued):
    """Write a certificate from trustme in the one form of PEM that Java reads too."""
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(pkcs8 + b"".join(each.bytes() for each in issued.cert_chain_pems))
    return path
