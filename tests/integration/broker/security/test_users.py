"""Managing SCRAM users."""

import uuid

import pytest

from kafkalite.client import AuthenticationError, BrokerError, Security
from kafkalite.client.blocking import Admin
from kafkalite.local.broker_process import spawn_broker
from kafkalite.system.processes import StartError
from tests.support.in_process import Shell
from tests.support.security import SecuredCluster, write_properties
from tests.support.wait import wait_until


@pytest.fixture
def shell(secured):
    return Shell(secured.address())


def gets_in(secured, broker_id, user, password, mechanism="SCRAM-SHA-512"):
    security = Security(username=user, password=password, mechanism=mechanism, tls=False)
    try:
        with Admin(secured.address("SASL_PLAINTEXT", broker_id), security=security):
            return True
    except AuthenticationError:
        return False


def test_a_password_is_set_changed_and_deleted_while_the_brokers_run(secured):
    user = f"é/~*, ={uuid.uuid4().hex}"

    def everywhere(password, expected):
        for id_ in (1, 2):
            wait_until(lambda id_=id_: gets_in(secured, id_, user, password) == expected)

    with Admin(secured.address(), security=secured.security()) as admin:
        admin.set_password(user, "first")
        everywhere("first", True)
        admin.set_password(user, "zwei\u00a0ß", iterations=5000)
        assert admin.describe_users()[user] == {"SCRAM-SHA-512": 5000}
        everywhere("zwei\u00a0ß", True)
        everywhere("first", False)
        admin.delete_password(user)
        everywhere("zwei\u00a0ß", False)
        assert user not in admin.describe_users()
        for call in admin.delete_password, admin.describe_users:
            with pytest.raises(BrokerError) as caught:
                call(user)
            assert caught.value.code == "RESOURCE_NOT_FOUND"


@pytest.mark.parametrize("through", ["broker", "zookeeper"])
def test_kl_configs_manages_users(secured, shell, through):
    user = uuid.uuid4().hex
    way = {
        "broker": f"--command-config {secured.client_file()}",
        "zookeeper": f"--zookeeper {secured.zookeeper}",
    }[through]
    command = f"kl-configs {way} --entity-type users --entity-name {user}"
    both = "SCRAM-SHA-256=[iterations=8192,password=a,b]=c],SCRAM-SHA-512"
    shell.run(f"{command} --alter --add-config '{both}'", input="typed\n")
    assert shell.lines(f"{command} --describe") == [
        f"SCRAM credential configs for user-principal '{user}' are "
        "SCRAM-SHA-256=iterations=8192, SCRAM-SHA-512=iterations=4096"
    ]
    wait_until(lambda: gets_in(secured, 2, user, "typed"))
    wait_until(lambda: gets_in(secured, 2, user, "a,b]=c", "SCRAM-SHA-256"))
    shell.run(f"{command} --alter --delete-config SCRAM-SHA-256")
    assert shell.json(f"{command} --describe")[0]["iterations"] == {"SCRAM-SHA-512": 4096}
    assert "SCRAM-SHA-256" in shell.refusal(f"{command} --alter --delete-config SCRAM-SHA-256")
    for slip in "SCRAM-SHA-256=hunter2", "hunter2", "SCRAM-SHA-256=[iterations=1,password=hunter2]":
        assert "hunter2" not in shell.refusal(f"{command} --alter --add-config {slip}")


def test_a_user_written_to_a_secured_zookeeper_is_hidden_from_others(zookeeper_connect, tmp_path):
    (tmp_path / "login").write_text("kafka:hunter2")
    settings = {"zookeeper.digest.file": tmp_path / "login", "zookeeper.set.acl": "true"}
    command = f"kl-configs --zookeeper {zookeeper_connect} --user alice"
    owner = f"{command} --zk-tls-config-file {write_properties(tmp_path / 'file', settings)}"
    Shell().run(f"{owner} --alter --add-config SCRAM-SHA-512", input="secret")
    assert "SCRAM-SHA-512=iterations=4096" in Shell().run(f"{owner} --describe").stdout
    assert "/config/users" in Shell().refusal(f"{command} --describe")


def test_a_broker_with_logins_leaves_zookeeper_open_only_when_told_to(tmp_path):
    settings = SecuredCluster(tmp_path, "127.0.0.1:1").broker_settings(1)
    del settings["zookeeper.set.acl"]
    config = write_properties(tmp_path / "1.properties", settings)
    with (
        pytest.raises(StartError, match=r"could add users.*zookeeper\.set\.acl=true"),
        spawn_broker(config, log=tmp_path / "log") as starting,
    ):
        starting.wait_ready()


def test_a_broker_whose_own_user_is_missing_says_how_to_make_it(zookeeper_connect, tmp_path):
    settings = SecuredCluster(tmp_path, zookeeper_connect).broker_settings(1)
    config = write_properties(tmp_path / "1.properties", settings)
    with (
        pytest.raises(StartError, match=r"no SCRAM-SHA-512 password.*kl-configs --zookeeper"),
        spawn_broker(config, log=tmp_path / "log") as starting,
    ):
        starting.wait_ready()
