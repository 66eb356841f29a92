"""Reaches every dependency of the extras, by a query that counts records of each schema type."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from kafkalite.testing import Cluster

STATEMENTS = """
SET 'auto.offset.reset' = 'earliest';
CREATE STREAM orders_${format} (customer STRING KEY, item STRING, placed TIMESTAMP)
  WITH (KAFKA_TOPIC='orders_${format}', PARTITIONS=2, VALUE_FORMAT='${format}');
INSERT INTO orders_${format} VALUES ('ada', 'tea-2', '2024-07-01T12:00:00');
CREATE TABLE counts_${format} AS
  SELECT REGEXP_EXTRACT('[a-z]+', item) AS kind,
         LATEST_BY_OFFSET(FORMAT_TIMESTAMP(placed, 'HH:mm', 'Asia/Tokyo')) AS latest, COUNT(*) AS n
  FROM orders_${format} GROUP BY REGEXP_EXTRACT('[a-z]+', item);
SELECT * FROM counts_${format} EMIT CHANGES LIMIT 1;
"""


def counts(cluster, format):
    command = [Path(sys.executable).with_name("kl-sql"), "--json", "--define", f"format={format}"]
    command += ["--bootstrap-server", cluster.bootstrap_servers]
    command += ["--schema-registry", cluster.url("registry"), "-e", STATEMENTS]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=True)
    row = json.loads(done.stdout.splitlines()[-1])
    assert row == {"KIND": "tea", "LATEST": "21:00", "N": 1}, done.stdout


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KL_STATE_DIR"] = scratch
        with Cluster(brokers=1, services=["registry"]) as cluster:
            for format in "AVRO", "JSON_SR", "PROTOBUF":
                counts(cluster, format)
    print("The extras work too.")
