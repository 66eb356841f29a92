"""How kl-streams finds an application, draws it and reads its settings. None needs a broker."""

import socket
import sys
import textwrap

import pytest

from kafkalite.client import JSON
from kafkalite_cli.streams.loading import ProgramError
from tests.support.in_process import Shell

shell = Shell()

HEAD = "from kafkalite.streams import App\n"
COPY = HEAD + "app = App('copy')\napp.stream('a').to('b')\n"
SHOP = """
    app = App("shop")
    orders = app.stream("orders")
    orders.peek(print).join(app.table("customers"), max).to("joined")
    orders.group_by(max).count(name="totals").to("counts")
    app.stream("visits").join(app.global_table("countries"), max, on=max).to("placed")
"""


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def save(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    yield save
    for name in "job", "jobs", "jobs.job", "helper":
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "program", ["jobs.job:app", "jobs.job", "jobs/job.py:app", "./jobs/job", "jobs.job:make"]
)
def test_the_ways_to_name_an_application(save, program):
    save("jobs/job.py", COPY + "same = app\ndef make(): return app\n")
    assert shell.json(f"kl-streams describe {program}")["id"] == "copy"


def test_a_file_imports_what_lies_beside_it(save):
    save("jobs/helper.py", COPY)
    save("jobs/job.py", "from helper import app\n")
    assert shell.json("kl-streams describe jobs/job.py")["id"] == "copy"


@pytest.mark.parametrize(
    ("source", "program", "cause"),
    [
        (COPY, "jbo:app", "There is no module jbo in "),
        (COPY, "jbo.py", "jbo.py: No such file"),
        (COPY, "job:ap", "job.py has no ap. Give job:app."),
        (COPY, ":app", "neither a module's name nor a .py file"),
        (HEAD, "job", "has no App. It needs a line such as"),
        (COPY + "other = App('x')", "job", "has several Apps. Give job:app or job:other."),
        ("app = 3", "job:app", "job:app gives a int, not an App"),
        (HEAD + "app = App('empty')", "job", "empty"),
    ],
)
def test_a_wrong_name_is_explained(save, source, program, cause):
    save("job.py", source)
    assert cause in shell.refusal(f"kl-streams describe {program}")


def test_a_file_that_one_of_pythons_modules_hides_is_refused(save):
    save("json.py", COPY)
    assert "Rename json.py" in shell.refusal("kl-streams describe json:app")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import pandaz", "No module named 'pandaz'"),
        ("App('two words')", "an application's id must be"),
        ("app = (", "never closed"),
    ],
)
def test_an_error_in_the_program_shows_only_its_own_lines(save, line, cause):
    save("job.py", HEAD + line)
    result = shell.attempt("kl-streams describe job")
    *details, error = result.stderr.splitlines()
    assert result.exit_code == 1
    assert error.startswith("Error: Cannot import job: ")
    assert cause in error
    (place,) = (each for each in details if each.startswith("  File"))
    assert 'job.py", line 2' in place


def test_an_error_outside_the_users_code_has_no_traceback():
    with pytest.raises(ValueError, match="Expecting value") as raised:
        JSON.decode(b"no JSON")
    raised.value.__traceback__ = raised.tb.tb_next  # from below this test
    assert ProgramError("It failed.", raised.value).details == ""


def test_a_program_that_runs_itself_is_told_where_that_belongs(save):
    save("job.py", COPY + "app.run('no address')\n")
    assert "__main__" in shell.attempt("kl-streams describe job").stderr.splitlines()[-1]


def test_the_drawing_of_topics_that_are_not_named(save):
    save("job.py", HEAD + "import re\napp = App('a')\napp.stream(re.compile('i.*')).to(max)\n")
    drawing = shell.run("kl-streams describe job").stdout
    assert "source (pattern i.*)\n    sink (topic chosen for each record)" in drawing


def test_the_drawing_of_a_versioned_table(save):
    save("job.py", HEAD + "app = App('a')\napp.table('in', history=60)\n")
    assert "table (store in-table, versioned)" in shell.run("kl-streams describe job").stdout


def test_the_drawing(save):
    save("job.py", HEAD + textwrap.dedent(SHOP))
    assert shell.run("kl-streams describe job").stdout == textwrap.dedent("""\
        Application shop

        Sub-topology countries-global, global: every worker runs it
          source (topic countries)
            table (store countries-table)

        Sub-topology orders
          source (topic orders)
            |- peek
            |  to [1] below
            `- select-key
               sink (topic shop-orders-repartition)
          source (topic customers)
            table (store customers-table)
            [1] table-join
            sink (topic joined)

        Sub-topology orders-repartition
          source (topic shop-orders-repartition)
            count (store totals)
            sink (topic counts)

        Sub-topology visits
          source (topic visits)
            table-join with countries-table
            sink (topic placed)
    """)


def test_the_flowchart_follows_records_through_a_repartition_topic(save):
    save("job.py", HEAD + "app = App('a')\napp.stream('in').group_by(max).count('n').to('out')")
    assert shell.run("kl-streams describe job --mermaid").stdout == textwrap.dedent("""\
        flowchart TD
          subgraph part0["in"]
            step0["source (topic in)"]
            step1["select-key"]
            step2["sink (topic a-in-repartition)"]
          end
          subgraph part1["in-repartition"]
            step3["source (topic a-in-repartition)"]
            step4["count (store n)"]
            step5["sink (topic out)"]
          end
          step0 --> step1
          step1 --> step2
          step2 -.-> step3
          step3 --> step4
          step4 --> step5
    """)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("describe", "Give either MODULE:APP or --application-id"),
        ("reset job --application-id copy", "Give either MODULE:APP or --application-id"),
        ("describe job --mermaid --json", "--json"),
        ("describe job --bootstrap-server a:1", "--application-id"),
        ("run job --workers 0", "--workers"),
        ("run job --port 0 --http-config open.properties", "--http-config"),
        ("run job --http-config open.properties", "so it needs a login"),
        ("run job --http-config typo.properties", "authentication.user.file"),
        ("run job --command-config bad.properties", "processing.guarantee"),
        ("run job --workers 2 --port 65535", "not enough ports"),
    ],
)
def test_wrong_flags_and_settings_are_refused(save, arguments, cause):
    save("job.py", COPY)
    save("open.properties", "listeners=http://0.0.0.0:0")
    save("typo.properties", "authentication.user.file=users")
    save("bad.properties", "processing.guarantee=twice")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert cause in Shell(address).refusal(f"kl-streams {arguments}")
