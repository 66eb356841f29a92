"""A command that goes on reading must not look idle when its topic has gone."""

from subprocess import PIPE

from tests.support.commands import running


def test_the_console_consumer_warns_that_its_topic_is_missing(shell, bootstrap, filled):
    words = "--bootstrap-server", bootstrap, "--topic", filled, "--from-beginning"
    with running("kl-console-consumer", *words, stdout=PIPE, stderr=PIPE) as consumer:
        assert consumer.stdout.readline()
        shell.run(f"kl-topics --delete --topic {filled}")
        line = consumer.stderr.readline().decode()
    assert line.startswith("Warning: ")
    assert filled in line
