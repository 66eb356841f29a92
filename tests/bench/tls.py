"""TLS for either system, from the same PEM files and under the same settings."""

from kafkalite.system.properties import read_properties
from tests.support.ports import free_port
from tests.support.security import HOST, write_properties
from tests.support.zookeeper_tls import Authority


class Certificates:
    def __init__(self, directory):
        authority = Authority(directory)
        self.truststore, self.keystore = authority.truststore, authority.keystore(HOST)


class TlsListeners:
    """One cluster's. They carry all records. The plain listeners stay, for managing topics."""

    def __init__(self, certificates):
        self.truststore, self._keystore = certificates.truststore, certificates.keystore
        self._addresses = []

    @property
    def bootstrap(self):
        return ",".join(self._addresses)

    def add_to(self, properties):
        values = {name: entry.value for name, entry in read_properties(str(properties)).items()}
        self._addresses.append(address := f"{HOST}:{free_port()}")
        secured = {
            "listeners": f"{values['listeners']},SSL://{address}",
            "inter.broker.listener.name": "SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.truststore,
        }
        write_properties(properties, values | secured)
