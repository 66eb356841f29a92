import pytest


def warning(name):
    return f"Warning: {name} is set, but has no effect in kafkalite.\n"


def test_on_a_topic(shell, topic):
    create = f"kl-topics --create --topic {topic} --config retention.ms=9999999"
    assert shell.run(f"{create} --config preallocate=true").stderr == warning("preallocate")
    alter = f"kl-configs --alter --topic {topic}"
    assert shell.run(f"{alter} --add-config local.retention.ms=5").stderr == warning(
        "local.retention.ms"
    )
    assert shell.run(f"{alter} --add-config retention.ms=8888888").stderr == ""
    assert shell.run(f"{alter} --delete-config local.retention.ms").stderr == ""


@pytest.mark.parametrize("entity", ["--broker 2", "--broker-defaults"])
def test_on_a_running_broker(shell, entity):
    alter = f"kl-configs --alter {entity}"
    assert shell.run(f"{alter} --add-config log.cleaner.threads=2").stderr == warning(
        "log.cleaner.threads"
    )
    shell.run(f"{alter} --delete-config log.cleaner.threads")
