import subprocess
import sys

import pytest

from kafkalite.connect import ConfigError
from kafkalite.connect._connectors.storage.hdfs import HdfsSettings
from kafkalite.connect._connectors.storage.s3 import S3Settings, credentials

S3 = {
    "s3.bucket.name": "orders",
    "s3.part.size": "5242880",
    "flush.size": "3",
    "storage.class": "io.confluent.connect.s3.storage.S3Storage",
    "format.class": "io.confluent.connect.s3.format.avro.AvroFormat",
    "schema.generator.class": "io.confluent.connect.storage.hive.schema.DefaultSchemaGenerator",
    "partitioner.class": "io.confluent.connect.storage.partitioner.DefaultPartitioner",
    "schema.compatibility": "NONE",
}
HDFS = {"hdfs.url": "hdfs://localhost:9000", "flush.size": "3", "hive.integration": "false"}
BY_TIME = {"partitioner.class": "TimeBasedPartitioner", "partition.duration.ms": "1000"}


def test_the_tutorials_settings_are_taken():
    assert S3Settings.parse(S3).format_class == "AvroFormat"
    assert HdfsSettings.parse(HDFS | {"logs.dir": "logs"}).format_class == "AvroFormat"


@pytest.mark.parametrize(
    ("base", "change", "key", "said"),
    [
        (S3, {"s3.bucket.name": "s3://a/b"}, "s3.bucket.name", "topics.dir"),
        (S3, {"format.class": "x.OrcFormat"}, "format.class", "JsonFormat"),
        (S3, {"store.url": "localhost:9000"}, "store.url", "http://"),
        (S3, {"aws.access.key.id": "a"}, "aws.secret.access.key", "both"),
        (S3, {"topics.dir": "a/../b"}, "topics.dir", "'..'"),
        (S3, {"file.delim": "/"}, "file.delim", "slash"),
        (S3, {"timezone": "Mars"}, "timezone", "not a time zone"),
        (S3, {"partitioner.class": "FieldPartitioner"}, "partition.field.name", "needs"),
        (S3, {"behavior.on.null.values": "write"}, "behavior.on.null.values", "store.kafka.keys"),
        (S3, BY_TIME, "path.format", "needs a pattern"),
        (S3, BY_TIME | {"path.format": "'..'/YYYY"}, "path.format", "'..'"),
        (S3, BY_TIME | {"path.format": "ww"}, "path.format", "single quotes"),
        (S3, BY_TIME | {"path.format": "MMM", "locale": "fr-FR"}, "locale", "English"),
        (HDFS, BY_TIME | {"path.format": "HH:mm"}, "path.format", "':'"),
        (HDFS, {"hdfs.url": "http://localhost:9870"}, "hdfs.url", "RPC"),
        (HDFS, {"hive.integration": "true"}, "hive.integration", "external table"),
    ],
)
def test_a_bad_setting_is_refused_with_its_key(base, change, key, said):
    with pytest.raises(ConfigError) as caught:
        (S3Settings if base is S3 else HdfsSettings).parse(base | change)
    assert [(p.key, said in p.message) for p in caught.value.problems] == [(key, True)]


def test_keys_come_from_the_settings_then_the_environment_then_the_profile(tmp_path, monkeypatch):
    path = tmp_path / "credentials"
    path.write_text("\ufeff[work]\r\naws_access_key_id = k\r\naws_secret_access_key=s%1\r\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(path))
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    assert list(credentials(S3Settings.parse(S3)).values()) == ["k", "s%1", None]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "e")
    assert credentials(S3Settings.parse(S3)) == {}
    own = S3 | {"aws.access.key.id": "a", "aws.secret.access.key": "b"}
    assert list(credentials(S3Settings.parse(own)).values()) == ["a", "b"]


def test_the_libraries_load_only_when_they_are_used():
    program = (
        "import sys, kafkalite.connect._connectors.storage;"
        "print(*sys.modules.keys() & {'pyarrow', 'obstore', 'hdfs_native'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
