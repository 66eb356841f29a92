import pytest

from kafkalite.client import BrokerError
from kafkalite.client.blocking import Admin, Consumer, Producer

USES = {
    Producer: lambda producer, topic: producer.send(topic, b"x"),
    Consumer: Consumer.subscribe,
    Admin: Admin.describe_topics,
}


@pytest.mark.parametrize("kind", USES)
@pytest.mark.parametrize(
    ("illegal", "explanation"),
    [
        ("my topic", "holds ' '. Use only ASCII letters"),
        ("x" * 250, "has 250 characters. Use from 1 to 249"),
        ("..", "reserved. Choose another"),
    ],
    ids=["blank", "long", "dots"],
)
def test_an_illegal_name_is_explained(bootstrap, kind, illegal, explanation):
    with kind(bootstrap) as client, pytest.raises(BrokerError, match=explanation):
        USES[kind](client, illegal)


def test_a_collision_is_explained(bootstrap, name):
    with Producer(bootstrap) as producer:
        producer.send(f"{name}.a", b"x")
        with pytest.raises(BrokerError, match="collides with another topic"):
            producer.send(f"{name}_a", b"x")
