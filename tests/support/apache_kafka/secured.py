"""An Apache Kafka broker on the settings, users and ports of a `SecuredCluster` that is not up."""

from kafkalite.client import UnavailableError
from kafkalite.client.blocking import Admin
from tests.support.apache_kafka.cluster import KafkaCluster
from tests.support.security import MECHANISMS, jaas
from tests.support.wait import wait_until


def kafka_like(secured):
    secured.add_users()
    pem = {"ssl.keystore.type": "PEM", "ssl.truststore.type": "PEM"}
    settings = secured.broker_settings(1) | pem
    del settings["ssl.key.password"]
    for listener in "sasl_ssl", "sasl_plaintext":  # which Kafka needs, though they say nothing
        for scram in MECHANISMS[1:]:
            settings[f"listener.name.{listener}.{scram.lower()}.sasl.jaas.config"] = jaas(scram)
    return KafkaCluster(secured.directory / "kafka", secured.zookeeper, 1, settings)


def wait_until_serving(secured):
    def is_serving():
        try:
            with Admin(secured.address(), security=secured.security()):
                return True
        except UnavailableError:
            return False

    wait_until(is_serving, "Kafka's controller to log in to its broker")
