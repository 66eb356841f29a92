import pytest

from kafkalite.broker.config import ConfigError, read_config
from kafkalite.broker.metadata import config_keys
from kafkalite.net.network import Address

BASE = "zookeeper.connect=localhost:2181\n"


@pytest.fixture
def read(tmp_path):
    def read(text, base=BASE):
        (tmp_path / "server.properties").write_bytes((base + text).encode())
        return read_config(str(tmp_path / "server.properties"))

    return read


def test_a_file_as_people_type_it(read):
    config = read(
        "\ufeffbroker.id = 1\r\nbroker.id : 2\r\nlog.dirs= //veri/günlük \r\n"
        "zookeeper.connect=a:1,\\\r\n  b:2\r\nauto.create.topics.enable=FALSE\r\n"
        "listeners=plaintext://[::1]:9093",
        base="",
    )
    assert (config.broker_id, config.log_dirs) == (2, ("/veri/günlük",))
    assert config.listeners == {"PLAINTEXT": Address("::1", 9093)}
    assert config.settings[config_keys.ZOOKEEPER_CONNECT] == "a:1,b:2"
    assert config.settings[config_keys.AUTO_CREATE_TOPICS] is False


@pytest.mark.parametrize(
    ("text", "broker_id"),
    [
        ("", None),
        ("node.id=4", 4),
        ("broker.id=4\nnode.id=4", 4),
        ("broker.id=5000\nreserved.broker.max.id=5000", 5000),
        ("broker.id=5000\nbroker.id.generation.enable=false", 5000),
    ],
)
def test_ways_to_give_an_id(read, text, broker_id):
    assert read(text).broker_id == broker_id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('broker.id="1"', "broker.id: it must be a whole number"),
        ("broker.id=1001", "broker.id must be at most 1000"),
        ("broker.id=1\nnode.id=2", "broker.id differs from node.id"),
        ("broker.id=-1\nbroker.id.generation.enable=false", "broker.id must be set"),
        ("zookeeper.connect=localhost:2181 # ours", "zookeeper.connect is a malformed"),
        ("log.dirs=/a,/b,/a/", "log.dirs names /a twice"),
        ("log.dirs=/a/b,/a", "log.dirs names /a/b, which is in /a"),
        ('log.dirs="/a"', "log.dirs must be a plain path"),
        ("listeners=localhost:9092", "listeners must look like"),
        ("listeners=OUTSIDE://localhost:9092", "which has no protocol"),
        ("listeners=PLAINTEXT://0.0.0.0:9092", "Set advertised.listeners"),
        ("advertised.listeners=PLAINTEXT://http://host:9092", "listeners must look like"),
        ("advertised.listeners=PLAINTEXT://host:9092:9092", "listeners must look like"),
        ("advertised.listeners=PLAINTEXT://${HOST}:9092", "listeners must look like"),
        (
            "listeners=PLAINTEXT://a:1,B://a:1\nlistener.security.protocol.map=B:PLAINTEXT",
            "listeners names a port twice",
        ),
        ("controller.quorum.voters=1@localhost:9093", "Set process.roles too"),
        ("authorizer.class.name=kafka.security.auth.SimpleAclAuthorizer", "StandardAuthorizer"),
        ("super.users=User:a,User:b", "User:admin;User:broker"),
        ("super.users=admin", "User:admin;User:broker"),
        ("authorizer.zookeeper.url=other:2181", "only from zookeeper.connect"),
    ],
)
def test_a_bad_value_names_its_line_and_what_is_allowed(read, text, expected):
    with pytest.raises(ConfigError, match=rf"server.properties, line 2: .*{expected}"):
        read(text)


def test_a_misspelt_setting_is_given_the_nearest_name(read, caplog):
    read("min.insync.replica=2\nretention.ms=5")
    assert "Did you mean min.insync.replicas?" in caplog.text
    assert "Did you mean log.retention.ms?" in caplog.text


def test_settings_without_effect_are_named_once(read, caplog):
    read("num.io.threads=8\nlog.local.retention.ms=5\nnum.partitions=2")
    [warning] = caplog.messages
    assert warning.endswith("have no effect here: num.io.threads, log.local.retention.ms.")


def test_zookeepers_file_is_named_as_the_cause(read, caplog):
    with pytest.raises(ConfigError, match=r"server\.properties is ZooKeeper's file"):
        read("dataDir=/data\nclientPort=2181\n", base="")
    assert not caplog.text
