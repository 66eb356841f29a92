"""JDBC URLs, and settings that do not go together."""

import re

import pytest

from kafkalite.connect import ConfigError
from kafkalite.connect._connectors.jdbc.settings import SinkSettings, SourceSettings
from kafkalite.connect._connectors.jdbc.urls import parse_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("jdbc:sqlite:a b%20.db", {"path": "a b%20.db"}),
        ("jdbc:sqlite:file:///a%20b.db?foreign_keys=on", {"path": "/a b.db", "foreign_keys": True}),
        ("jdbc:postgresql:shop", {"host": "localhost", "port": "5432", "dbname": "shop"}),
        ("jdbc:postgresql://a,[::1]:6/", {"host": "a,::1", "port": "5432,6"}),
        ("jdbc:postgresql://a/b?ssl=true", {"sslmode": "verify-full"}),
        ("jdbc:postgresql://a/b?ssl=true&sslmode=require", {"sslmode": "require"}),
        ("jdbc:postgresql://a/b?password=p%26q+r&stringtype=unspecified", {"password": "p&q r"}),
        ("jdbc:postgresql://a/b?currentSchema=x -c y", {"options": r"-c search_path=x\ -c\ y"}),
        ("jdbc:mysql://a/b?serverTimezone=UTC", {"port": 3306, "tls": "PREFERRED"}),
        ("jdbc:mysql://a?useSSL=false&allowPublicKeyRetrieval=true", {"tls": "DISABLED"}),
        ("jdbc:mysql://a?useSSL=true&verifyServerCertificate=false", {"tls": "REQUIRED"}),
        ("jdbc:mariadb://a?useSsl=true", {"tls": "VERIFY_IDENTITY"}),
        ("jdbc:mariadb://a?sslMode=verify-ca&connectTimeout=500", {"connect_timeout": 0.5}),
    ],
)
def test_a_url_is_translated(url, expected):
    assert expected.items() <= parse_url(url, {}).arguments.items()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://me:hunter2@a/b", "not a JDBC URL"),
        ("jdbc:oracle:thin:me/hunter2@a", "no driver for oracle"),
        ("jdbc:mysql://me:hunter2@a/b", "connection.password"),
        ("jdbc:postgresql://a:99999/b", "port is malformed"),
        ("jdbc:postgresql://a/b?password=x&hunter2", "no value"),
        ("jdbc:postgresql://a/b?socketFactory=x", "'socketFactory' is not supported"),
        ("jdbc:postgresql://a/b?sslmode=on", "must be one of: disable"),
        ("jdbc:mysql://a/b?allowLoadLocalInfile=true", "not supported"),
        ("jdbc:mysql://a/b?serverTimezone=Asia/Tokyo", "db.timezone"),
        ("jdbc:sqlite::memory:", "Name a file"),
    ],
)
def test_a_url_is_refused_without_its_password(url, cause):
    with pytest.raises(ValueError, match=re.escape(cause)) as refusal:
        parse_url(url, {})
    assert "hunter2" not in str(refusal.value)


def test_parameters_may_be_settings():
    config = {"connection.url": "jdbc:postgresql://a/b", "connection.user": "me"}
    config |= {"connection.sslmode": "require", "connection.attempts": "2"}
    arguments = SinkSettings.parse(config).address().arguments
    assert (arguments["user"], arguments["sslmode"]) == ("me", "require")


@pytest.mark.parametrize(
    ("settings", "config", "key"),
    [
        (SourceSettings, {}, "mode"),
        (SourceSettings, {"mode": "timestamp"}, "timestamp.column.name"),
        (SourceSettings, {"mode": "bulk", "query": "select 1"}, "topic.prefix"),
        (SourceSettings, {"mode": "bulk", "table.include.list": "("}, "table.include.list"),
        (SourceSettings, {"mode": "bulk", "db.timezone": "../x"}, "db.timezone"),
        (SinkSettings, {"insert.mode": "upsert"}, "pk.mode"),
        (SinkSettings, {"delete.enabled": "true"}, "delete.enabled"),
        (SinkSettings, {"pk.mode": "kafka", "pk.fields": "a"}, "pk.fields"),
        (SinkSettings, {"dialect.name": "OracleDatabaseDialect"}, "dialect.name"),
        (SinkSettings, {"connection.pasword": "x"}, "connection.url"),
    ],
)
def test_a_bad_setting_is_named(settings, config, key):
    with pytest.raises(ConfigError) as refusal:
        settings.parse({"connection.url": "jdbc:sqlite:a.db", **config})
    assert [problem.key for problem in refusal.value.problems] == [key]
