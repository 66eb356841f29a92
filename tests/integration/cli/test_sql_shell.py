"""kl-sql as a real process: in scripts, at a terminal, with a server and without one."""

import json
import re
import signal
import socket
import stat
import subprocess
import uuid

import pytest
import trustme

from kafkalite.client.blocking import Producer
from kafkalite.system.processes.records import state_directory
from tests.support.commands import refusal, run, running
from tests.support.generated_docs import DOCS
from tests.support.sql_server import SqlProcess, service_id
from tests.support.terminal import on_terminal
from tests.support.wait import wait_until

PROMPT = "kl-sql>"
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
HOSTILE = "\x1b]0;title\x07\x9b2J\u202e\r"


@pytest.fixture(scope="module")
def url(bootstrap, tmp_path_factory):
    with SqlProcess(bootstrap, service_id(), tmp_path_factory.mktemp("sql")) as server:
        yield server.url


@pytest.fixture
def stream():
    """Its last two letters are nowhere else on a screen, so they show that Tab has completed it."""
    return f"S{uuid.uuid4().hex[:8].upper()}QZ"


def create(stream, columns="k STRING KEY, v STRING"):
    properties = f"KAFKA_TOPIC='{stream}', PARTITIONS=1, VALUE_FORMAT='JSON'"
    return f"CREATE STREAM {stream} ({columns}) WITH ({properties});"


def test_the_examples_in_the_docs(bootstrap, stream, tmp_path):
    page = (DOCS / "sql/shell.md").read_text()
    _, session, _, as_json, error = re.findall(r"```\w*\n(.*?)```", page, re.DOTALL)
    typed = re.findall(r"^.{6}> (.*\n)", session.replace("'orders'", f"'{stream}'"), re.MULTILINE)
    printed = re.sub(r"(?m)^.{6}> .*\n", "", session)
    address = "--bootstrap-server", bootstrap, "--service-id", stream
    assert run("kl-sql", *address, input="".join(typed)).stdout == f"{printed}\n"

    (tmp_path / "pipeline.sql").write_text("SELECT * FROM ${topic};\n\nSELECT totl FROM orders;\n")
    flags = "-f", "pipeline.sql", "--define", "topic=orders", "--json"
    result = run("kl-sql", *address, *flags, cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (1, as_json, error)


def test_a_query_of_the_shells_own_goes_on_in_the_next_shell(bootstrap, stream):
    own = "--bootstrap-server", bootstrap, "--service-id", stream
    count = f"CREATE TABLE n{stream} AS SELECT k, COUNT(*) n FROM {stream} GROUP BY k;"
    first = run(
        "kl-sql", *own, "-e", f"SET 'auto.offset.reset'='earliest'; {create(stream)}{count}"
    )
    assert f"wait for the next kl-sql: CTAS_N{stream}" in first.stderr

    with Producer(bootstrap) as producer:
        producer.send(stream, b"{}", key=b"a")
    follow = f"SET 'auto.offset.reset'='earliest'; SELECT * FROM n{stream} EMIT CHANGES LIMIT 1;"
    assert run("kl-sql", *own, "--json", "-e", follow).stdout == '{"K":"a","N":1}\n'


def test_a_tutorials_session(url, stream, tmp_path):
    (tmp_path / "inserts.sql").write_text("INSERT INTO ${s} VALUES ('a', 'fig');\r\n", "utf-8-sig")
    session = f"""
        ksql> SET 'auto.offset.reset'='earliest';
        SET CLI COLUMN-WIDTH 12
        SPOOL 'copy.txt';
        DEFINE s = '{stream}';
        {create(stream)}
        RUN SCRIPT 'inserts.sql';
        CREATE STREAM up{stream} AS SELECT k, UCASE(v) v FROM ${{s}} EMIT CHANGES;
        SELECT * FROM up{stream} EMIT CHANGES LIMIT 1;
        PRINT '${{s}}' FROM BEGINNING LIMIT 1;
        SET CLI COLUMN-WIDTH 0
        SHOW VARIABLES; SHOW STREAMS; SHOW TABLES; SHOW TYPES; LIST TOPICS; SHOW PROPERTIES;
        SHOW QUERIES; SHOW QUERIES EXTENDED; DESCRIBE ${{s}} EXTENDED; DESCRIBE FUNCTION ucase;
        exit
        DROP STREAM nothing;
    """
    output = run("kl-sql", "--", url, input=session, cwd=tmp_path).stdout
    for expected in (
        r"\| a {12}\| FIG {10}\|\n\+-+\+-+\+\nLimit Reached\n",
        r'rowtime: .*, key: a, value: {"V": ?"fig"}, partition: 0\n',
        rf"\| s +\| {stream} \|",
        rf"\| {stream} +\| 1 +\| \d +\|",
        r"No tables\.",
        r"\| auto.offset.reset +\| KSQL +\| earliest ",
        r"Partitions +: 1\n",
        r"\| K +\| STRING \(key\) \|",
        rf"Queries that read it\n(.*\n){{3}}\| CSAS_UP{stream}",
        r"Signatures +: UCASE\(text STRING\) -> STRING",
    ):
        assert re.search(expected, output), expected
    copy = (tmp_path / "copy.txt").read_text()
    assert re.sub(r"kl-sql> .*\n", "", copy) == output


def test_json_has_every_digit_and_deleted_rows_and_a_bad_record_is_told_of(url, bootstrap, stream):
    columns = "k STRING PRIMARY KEY, d DECIMAL(30, 2), t TIMESTAMP"
    run("kl-sql", url, "-e", create(stream, columns).replace("STREAM", "TABLE"))
    row = b'{"d":1234567890123456789012.50,"t":0}'
    with Producer(bootstrap) as producer:
        producer.send(stream, b"not JSON", key=b"b")
        producer.send(stream, row, key=b"a")
        producer.send(stream, None, key=b"a")
    query = f"SET 'auto.offset.reset'='earliest'; SELECT * FROM {stream} EMIT CHANGES;"
    result = run("kl-sql", "-e", query, url, "--output", "json", "--query-row-limit", 2)
    assert re.match(r"Warning: .*not JSON", result.stderr)
    assert result.stdout == (
        '{"K":"a","D":1234567890123456789012.50,"T":"1970-01-01T00:00:00.000"}\n'
        '{"K":"a","D":null,"T":null,"@tombstone":true}\n'
    )


def test_users_text_never_acts_on_the_terminal(url, stream):
    text = HOSTILE.removesuffix("\r")
    script = f"""{create(stream, f"`{text}` STRING")}
        INSERT INTO {stream} VALUES ('{text}' + CHR(13));
        SELECT * FROM {stream}; PRINT '{stream}' FROM BEGINNING LIMIT 1; DESCRIBE {stream} EXTENDED;
        DEFINE a = '{text}'; SHOW VARIABLES; OUTPUT JSON; DESCRIBE {stream}; SELECT * FROM {stream};
        DESCRIBE `{text}`;"""
    result = run("kl-sql", url, input=script.encode(), check=False)
    assert b"Line 5, column 18" in result.stderr
    assert (result.stdout + result.stderr).decode().replace("\n", "").isprintable()
    assert json.loads(result.stdout.splitlines()[-1]) == {text: HOSTILE}


@pytest.mark.parametrize(
    ("inner", "error"),
    [
        ("\n  SHOW STREEMS;", "inner.sql, line 2, column 8: Syntax error at STREEMS. Did you"),
        ("SET 'auto.offset.reset' = 'erliest';", "inner.sql, line 1, column 1: auto.offset.reset"),
        ("RUN SCRIPT 'inner.sql';", "inner.sql would run itself without end."),
        ("RUN SCRIPT 'gone.sql';", "line 1, column 1: gone.sql: No such file or directory."),
        ("SELECT 'a FROM s;", "inner.sql, line 1, column 8: This string is never closed."),
        ("S\0H\0O\0W\0", "Line 1, column 1: inner.sql is not text in UTF-8."),
    ],
)
def test_a_script_ends_at_its_first_mistake(url, tmp_path, inner, error):
    (tmp_path / "inner.sql").write_text(inner)
    result = run("kl-sql", url, "-e", "RUN SCRIPT 'inner.sql'; VERSION", cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert error in result.stderr


def test_a_session_at_a_terminal(url, bootstrap, stream):
    with on_terminal("kl-sql", url, columns=50) as terminal:
        terminal.expect(PROMPT)
        terminal.type(create(stream).replace(" WITH", "\rWITH") + "\r")
        terminal.expect("created")

        terminal.expect(PROMPT)
        terminal.type("SELECT nothing FROM" + CTRL_C)
        terminal.expect("FROM")
        terminal.expect(PROMPT)
        terminal.type("SHOW STREEMS;\r")
        terminal.expect("Error: Line 1, column 6")

        terminal.expect(PROMPT)
        terminal.type("SET 'auto\t")
        terminal.expect("offset.reset'")
        terminal.type(" = 'latest'; ")
        terminal.type(f"select * from {stream[:-2].lower()}\t")
        terminal.expect(stream[-2:].lower())
        terminal.type(" emit changes;\r")
        terminal.expect("| V")
        with Producer(bootstrap) as producer:
            producer.send(stream, json.dumps({"v": "long " * 9 + "end"}).encode(), key=b"live")
        lines = terminal.expect("end").splitlines()[2:-1]
        assert lines[0].startswith("| live ")
        assert [len(line) for line in lines] == [49, 49]
        terminal.type(CTRL_C)
        terminal.expect(PROMPT)
        wait_until(lambda: "PUSH" not in run("kl-sql", url, "-e", "SHOW QUERIES").stdout)
        terminal.type("exit\r")
        assert terminal.status() == 0

    assert stat.S_IMODE((state_directory() / "sql-history").stat().st_mode) == 0o600
    with on_terminal("kl-sql", url) as terminal:
        terminal.expect(PROMPT)
        terminal.type("history\r")
        terminal.expect(f"select * from {stream.lower()} emit changes;\nexit\n")
        terminal.expect(PROMPT)
        terminal.type(CTRL_D)
        assert terminal.status() == 0


def test_a_shell_that_is_its_own_engine_outlives_ctrl_c_and_not_a_kill(bootstrap, stream):
    with on_terminal("kl-sql", "--bootstrap-server", bootstrap, "--service-id", stream) as terminal:
        terminal.expect(PROMPT)
        terminal.type(f"{create(stream)} SELECT * FROM {stream} EMIT CHANGES;\r")
        terminal.expect("| V")
        terminal.type(CTRL_C)
        terminal.expect(PROMPT)
        terminal.type(UP)
        terminal.expect("CHANGES;")
        terminal.type("\r")
        terminal.expect("already")
        terminal.expect(PROMPT)
        terminal.process.terminate()
        assert terminal.status() == 128 + signal.SIGTERM


def test_a_query_that_is_cut_off_is_no_success(bootstrap, stream, tmp_path):
    with SqlProcess(bootstrap, service_id(), tmp_path) as server:
        url = server.url
        run("kl-sql", url, "-e", create(stream))
        query = url, "-e", f"SELECT * FROM {stream} EMIT CHANGES;"
        assert run("kl-sql", *query, "--query-timeout", 100, "--json").stdout == ""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with running("kl-sql", *query, **pipes) as one, running("kl-sql", *query, **pipes) as two:
            assert one.stdout.readline() == two.stdout.readline() != ""
            one.send_signal(signal.SIGINT)
            assert (one.wait(60), one.stderr.read()) == (130, "")
            server.stop()
            assert two.wait(60) == 1
            assert "Error: Line 1, column 1: The SQL server" in two.stderr.read()


def test_a_server_with_tls_and_a_login(bootstrap, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "key")
    (tmp_path / "users").write_text("ada: hunter2\n")
    (trust := tmp_path / "trust").write_text(
        f"ssl.truststore.type=PEM\nssl.truststore.location={tmp_path}/ca.pem\n"
    )
    server = SqlProcess(bootstrap, service_id(), tmp_path, ssl_keystore_type="PEM")
    server.url = url = server.settings["listeners"] = server.url.replace("http", "https")
    server.settings["ssl.keystore.location"] = tmp_path / "key"
    server.settings["authentication.users.file"] = tmp_path / "users"
    with server:
        assert "CERTIFICATE" in refusal("kl-sql", url)
        assert "needs a login" in refusal("kl-sql", url, "--config-file", trust)
        flags = "--config-file", trust, "-u", "ada", "-e", "SHOW TABLES"
        with on_terminal("kl-sql", url, *flags) as terminal:
            terminal.expect("Password:")
            terminal.type("hunter2\r")
            assert "hunter2" not in terminal.expect("No tables.")


def test_wrong_addresses(url, bootstrap):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "does not answer" in refusal("kl-sql", f"127.0.0.1:{unused.getsockname()[1]}")
    assert "--bootstrap-server" in refusal("kl-sql", bootstrap.split(",")[0])
    assert "needs one" in refusal("kl-sql", url, "--bootstrap-server", bootstrap)
    assert "-f" in refusal("kl-sql", "pipeline.sql")


def test_a_connectors_password_reaches_no_file_and_no_error(url, tmp_path):
    text = "CREATE SINK CONNECTOR a WITH ('connection.password' = 'hunter2' 'b' = 'c');"
    with on_terminal("kl-sql", url) as terminal:
        terminal.expect(PROMPT)
        terminal.type(f"SPOOL '{tmp_path}/copy.txt'; {text}\r")
        terminal.expect("Syntax error")
    copy, history = (tmp_path / "copy.txt").read_text(), state_directory() / "sql-history"
    assert "Syntax error" in copy
    assert "connection.password" in history.read_text()
    assert "hunter2" not in copy + history.read_text()
