"""Client files that name stores as Java's keytool writes them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import trustme

from kafkalite_cli.shared.java_stores import KeyStoreError, read_store
from kafkalite_zk.server.installation import find_java
from tests.support.in_process import Shell
from tests.support.security import write_properties

PASSWORD, KEY_PASSWORD = "store-hunter2", "key-hunter2"


def keytool(flags):
    program = shutil.which("keytool", path=f"{Path(find_java()).parent}:{os.environ['PATH']}")
    subprocess.run([program, "-noprompt", *flags.split()], check=True, capture_output=True)


@pytest.mark.needs_java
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


@pytest.fixture
def export(tmp_path):
    """Exports a key that an intermediate authority has signed, with openssl and the given flags."""
    root = trustme.CA()
    middle = root.create_child_ca()
    leaf = middle.issue_cert("alice")
    leaf.private_key_and_cert_chain_pem.write_to_path(tmp_path / "key.pem")
    root.cert_pem.write_to_path(tmp_path / "root.pem")

    def export(flags):
        command = f"openssl pkcs12 -export -in key.pem -out store -passout pass:{PASSWORD} {flags}"
        subprocess.run(command.split(), check=True, cwd=tmp_path)
        return tmp_path / "store"

    export.chain = [pem.bytes().decode() for pem in leaf.cert_chain_pems]
    export.root = root.cert_pem.bytes().decode()
    return export


@pytest.mark.parametrize("flags", ["", "-legacy", "-name a -caname issuer"])
def test_a_key_comes_with_its_chain(export, flags):
    store = read_store(export(flags).read_bytes(), PASSWORD, PASSWORD)
    assert (len(store.keys), store.chain) == (1, export.chain)


@pytest.mark.needs_java
def test_one_store_may_hold_both_a_key_and_what_is_trusted(export, tmp_path):
    path = export("-name a")
    where = f"-keystore {path} -storepass {PASSWORD}"
    assert read_store(path.read_bytes(), PASSWORD, None).trusted == export.chain[:1]
    keytool(f"-importcert -alias root -file {tmp_path / 'root.pem'} {where}")
    assert read_store(path.read_bytes(), PASSWORD, None).trusted == [export.chain[0], export.root]

    keytool(f"-genkeypair -alias b -keyalg EC -dname CN=b {where}")
    with pytest.raises(KeyStoreError, match="several keys"):
        read_store(path.read_bytes(), PASSWORD, PASSWORD)
