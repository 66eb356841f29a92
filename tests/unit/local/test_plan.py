import contextlib

import pytest

from kafkalite.local.errors import ClusterError
from kafkalite.local.plan import EMBEDDED, Plan, make_plan


def secured(settings, zookeeper=None):
    with contextlib.ExitStack() as claims:
        return make_plan(None, 1, 0, zookeeper, False, True, settings, claims, print)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("zookeeper.set.acl", "false"),
        ("listener.name.sasl_ssl.sasl.enabled.mechanisms", "PLAIN"),
        ("listener.name.sasl_ssl.ssl.client.auth", "required"),
    ],
)
def test_a_secured_cluster_refuses_what_it_would_overrule_or_be_locked_out_by(name, value):
    with pytest.raises(ClusterError, match=name):
        secured({name: value})


def test_the_way_into_another_s_zookeeper_is_the_user_s_to_set():
    settings = {"zookeeper.digest.file": "login"}
    assert secured(settings, "127.0.0.1:1/mine").settings == settings


def test_the_root_of_another_s_zookeeper_is_neither_locked_nor_left_open_unasked():
    with pytest.raises(ClusterError, match=r"--zookeeper 127\.0\.0\.1:1/secured"):
        secured({}, "127.0.0.1:1")
    assert secured({"zookeeper.set.acl": "true"}, "127.0.0.1:1").secure


def test_a_directory_with_a_comma_is_not_taken_for_two(tmp_path):
    with pytest.raises(ClusterError, match="comma"):
        Plan([9092], EMBEDDED, None, {}, embedded=True).configure(tmp_path / "a,b")


def test_a_further_broker_gets_no_passwords_that_the_others_lack(tmp_path):
    with pytest.raises(ClusterError, match=r"broker\.password is gone"):
        secured({}).configure_broker(tmp_path, 1)
