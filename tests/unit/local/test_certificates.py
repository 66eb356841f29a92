import ssl
import subprocess
import sys
from datetime import timedelta

import pytest
from cryptography import x509

from kafkalite.local.certificates import make_certificates


def shake_hands(tmp_path, authority, keystore, host):
    (tmp_path / "broker.pem").write_text(keystore)
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(tmp_path / "broker.pem")
    trusting = ssl.create_default_context(cadata=authority)
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(to_client, to_server, server_hostname=host)
    for side in client, serving.wrap_bio(to_server, to_client, server_side=True):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_strict_client_accepts_the_brokers_on_loopback(tmp_path, host):
    shake_hands(tmp_path, *make_certificates(), host)


def test_the_certificate_is_good_for_no_other_host(tmp_path):
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(tmp_path, *make_certificates(), "elsewhere.example")


def test_both_certificates_last_ten_years():
    for pem in make_certificates():
        made = x509.load_pem_x509_certificate(pem.encode())
        assert made.not_valid_after_utc - made.not_valid_before_utc == timedelta(days=3650)


def test_a_cluster_that_makes_no_certificates_does_not_load_the_library():
    source = "import sys, kafkalite.testing._cluster; assert 'cryptography' not in sys.modules"
    subprocess.run([sys.executable, "-c", source], check=True)
