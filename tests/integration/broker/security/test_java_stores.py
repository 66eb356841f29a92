"""Client files that name stores as Java's keytool writes them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from kafkalite_zk.server.installation import find_java
from tests.support.in_process import Shell
from tests.support.security import write_properties

PASSWORD, KEY_PASSWORD = "store-hunter2", "key-hunter2"


def keytool(flags):
    program = shutil.which("keytool", path=f"{Path(find_java()).parent}:{os.environ['PATH']}")
    subprocess.run([program, "-noprompt", *flags.split()], check=True, capture_output=True)


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_a_truststore_and_a_keystore_get_a_client_in(secured, tmp_path, kind):
    keys, trust, exported = tmp_path / "keys", tmp_path / "trust", tmp_path / "exported"
    key_password = KEY_PASSWORD if kind == "JKS" else PASSWORD
    pem = secured.authority.keystore("alice")
    export = f"pkcs12 -export -in {pem} -out {exported} -name a -passout pass:{PASSWORD}"
    subprocess.run(["openssl", *export.split()], check=True)
    keytool(
        f"-importkeystore -srckeystore {exported} -srcstorepass {PASSWORD} -srcalias a "
        f"-destkeystore {keys} -deststoretype {kind} -deststorepass {PASSWORD} "
        f"-destkeypass {key_password}"
    )
    keytool(
        f"-importcert -file {secured.authority.truststore} -keystore {trust} -storetype {kind} "
        f"-storepass {PASSWORD}"
    )
    settings = {
        "security.protocol": "SSL",
        "ssl.truststore.location": trust,
        "ssl.truststore.password": PASSWORD,
        "ssl.keystore.type": kind,
        "ssl.keystore.location": keys,
        "ssl.keystore.password": PASSWORD,
        "ssl.key.password": key_password,
    }
    shell = Shell(secured.address("SSL"))

    def line(changes):
        file = write_properties(tmp_path / "client.properties", settings | changes)
        return f"kl-acls --list --command-config {file}"  # which only a super user may do

    assert shell.run(line({})).stderr == ""
    for changes, problem in [
        ({"ssl.truststore.password": "wrong-hunter2"}, "its password is wrong"),
        ({"ssl.keystore.password": "wrong-hunter2"}, "its password is wrong"),
        ({"ssl.truststore.location": keys}, "certificate is not accepted"),
        ({"ssl.truststore.location": tmp_path / "gone"}, "No such file"),
    ]:
        message = shell.refusal(line(changes))
        assert problem in message
        assert "hunter2" not in message
