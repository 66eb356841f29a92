import os
from pathlib import Path

import pytest
import trustme

from kafkalite.connect import dry_run
from tests.compat.connect.postgres.capture import Capture
from tests.support.databases.postgres import running_postgres
from tests.support.wait import wait_until


def test_tls_with_a_client_certificate(bootstrap, tmp_path):
    authority = trustme.CA()
    ours, theirs = authority.issue_cert("client"), authority.issue_cert("127.0.0.1")
    files = {
        "sslrootcert": authority.cert_pem,
        "sslcert": ours.cert_chain_pems[0],
        "sslkey": ours.private_key_pem,
        "stranger": trustme.CA().cert_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(tmp_path / name)
        (tmp_path / name).chmod(0o600)
    tls = {f"database.{name}": str(tmp_path / name) for name in files if name != "stranger"}
    tls["database.sslmode"] = "verify-full"

    with running_postgres(tmp_path / "log") as postgres, Capture(bootstrap, postgres) as capture:
        capture.sql("create table t (id int primary key); insert into t values (1)")
        with pytest.raises(Exception, match="does not support SSL"):
            dry_run(capture.config | tls)

        data = Path(capture.value("show data_directory"))
        for name, content in {
            "server.crt": theirs.cert_chain_pems[0].bytes(),
            "server.key": theirs.private_key_pem.bytes(),
            "root.crt": authority.cert_pem.bytes(),
            "pg_hba.conf": b"hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n",
        }.items():
            (data / name).write_bytes(content)
            (data / name).chmod(0o600)
            os.chown(data / name, data.stat().st_uid, -1)
        capture.sql("alter system set ssl = on")
        capture.sql("alter system set ssl_ca_file = 'root.crt'")
        capture.sql("select pg_reload_conf()")
        wait_until(lambda: not postgres.answers(), "the server to ask for certificates")

        for change, words in [
            ({"database.sslmode": "disable"}, "no encryption"),
            ({"database.sslrootcert": str(tmp_path / "stranger")}, "certificate verify failed"),
            ({"database.sslcert": str(tmp_path / "none")}, "client certificate"),
        ]:
            with pytest.raises(Exception, match=words):
                dry_run(capture.config | tls | change)
        with capture.streaming(tls):
            capture.sql("insert into t select generate_series(2, 3000)")
            capture.check_mirror("t")
