"""A dashboard that has a login lends it to nobody who lacks the token."""

import pytest

from tests.support.commands import refusal, running
from tests.support.dashboard import Dashboard, kl_ui
from tests.support.wait import wait_until


@pytest.fixture
def login(secured):
    return secured.address(), "--command-config", secured.client_file()


def statuses(dashboard):
    """Of a look, a search and a change. Their bodies are wrong, so 400 means that they got in."""
    calls = (dashboard.attempt(call, {})[0] for call in ("records", "create-topic"))
    return dashboard.request("GET", "/api/summary").status, *calls


def test_each_start_makes_a_token_without_which_nothing_is_shown(login):
    with kl_ui(*login) as dashboard, kl_ui(*login) as other:
        assert statuses(dashboard) == (200, 400, 400)
        assert statuses(Dashboard(dashboard.url)) == (401, 401, 401)
        assert statuses(Dashboard(f"{dashboard.url}/#token={other.token}")) == (401, 401, 401)


def test_a_token_from_the_environment_is_needed_and_not_printed(login):
    with kl_ui(*login, env={"KL_UI_TOKEN": "sesame"}) as dashboard:
        assert statuses(dashboard) == (401, 401, 401)
        assert statuses(Dashboard(f"{dashboard.url}/#token=sesame")) == (200, 400, 400)


def test_a_login_to_zookeeper_alone_needs_a_token_too(bootstrap, tmp_path):
    (tmp_path / "login").write_text("kafka:hunter2")
    (tmp_path / "file").write_text(f"zookeeper.digest.file={tmp_path / 'login'}")
    with kl_ui(bootstrap, env={"KL_ZOOKEEPER_CONFIG": str(tmp_path / "file")}) as dashboard:
        assert statuses(Dashboard(dashboard.url)) == (401, 401, 401)


def test_on_a_public_one_only_changes_need_it(login):
    with kl_ui(*login, "--public") as dashboard:
        assert statuses(Dashboard(dashboard.url)) == (200, 400, 401)
        assert statuses(dashboard) == (200, 400, 400)
    assert "Leave out --public" in refusal("kl-ui", "--public")


def test_it_may_not_be_on_the_command_line(login):
    message = refusal("kl-ui", "--bootstrap-server", *login, "--token", "sesame")
    assert ("KL_UI_TOKEN" in message, "sesame" in message) == (True, False)


def test_a_file_that_it_is_printed_to_becomes_private(login, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as output:
        log.chmod(0o644)
        with running("kl-ui", "--bootstrap-server", *login, "--port", 0, stdout=output):
            wait_until(lambda: "#token=" in log.read_text(), "the address")
    assert log.stat().st_mode & 0o777 == 0o600
