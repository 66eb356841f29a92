import ast
import asyncio
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

from kafkalite import client
from kafkalite.client import BYTES, JSON, MSGPACK, TEXT, Admin, Consumer, Producer, aio, blocking


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Admin("localhost"), "not of the form host:port"),
        (lambda: Admin(" "), "bootstrap address is empty"),
        (lambda: Admin("a:1, http://localhost:9092/"), "no URL. Leave out http://"),
        (lambda: Admin("h:1", timeout=0), "timeout must be above 0"),
        (lambda: Producer("h:1", acks=2), "acks must be one of 0, 1, 'all'"),
        (lambda: Producer("h:1", acks=True), "acks must be one of"),
        (lambda: Producer("h:1", compression=["lz4"]), "compression must be one of"),
        (lambda: Producer("h:1", acks=1, idempotent=True), "needs acks='all'"),
        (lambda: Producer("h:1", compression="zip"), "compression must be one of"),
        (lambda: Producer("h:1", linger=500), "below delivery_timeout"),
        (lambda: Producer("h:1", transactional_id=""), "cannot be empty"),
        (lambda: Producer("h:1", transactional_id="a", acks=1), "needs acks='all'"),
        (lambda: Consumer("h:1", offset_reset="smallest"), "offset_reset must be one of"),
        (lambda: Consumer("h:1", assignors="sticky"), "assignors must be one of"),
        (lambda: Consumer("h:1", assignors=[]), "assignors must be one of"),
        (lambda: Consumer("h:1", group=""), "cannot be empty"),
        (lambda: Consumer("h:1", instance_id="a"), "needs group="),
    ],
)
def test_a_bad_option_is_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Admin([("h", 1)]),
        lambda: Admin("h:1", client_id=1),
        lambda: Producer("h:1", value_serializer=str.encode),
        lambda: Producer("h:1", batch_size=1e6),
        lambda: Consumer("h:1", group=b"g"),
        lambda: Consumer("h:1", auto_commit="false"),
        lambda: client.Security(tls=None),
        lambda: client.Security(check_hostname=None),
    ],
)
def test_an_option_of_the_wrong_type_is_refused_at_once(make):
    with pytest.raises(TypeError, match="must be a"):
        make()


@pytest.mark.parametrize("form", [client, blocking, aio])
def test_a_dict_of_settings_is_told_what_to_become(form):
    settings = {"bootstrap.servers": "h:1", "group.id": "g", "sasl.password": "secret"}
    with pytest.raises(TypeError, match=r"bootstrap\.servers first.*group\.id is group=") as raised:
        form.Consumer(settings)
    assert "secret" not in str(raised.value)


def test_the_trio_form_under_asyncio_names_the_form_to_use():
    with pytest.raises(RuntimeError, match=r"kafkalite\.client\.aio for asyncio"):
        asyncio.run(Producer("h:1").__aenter__())


async def test_a_client_that_was_never_opened_says_so():
    for call in Admin("h:1").list_topics(), Producer("h:1").send("t", b""), Consumer("h:1").poll():
        with pytest.raises(RuntimeError, match="not open"):
            await call
    with pytest.raises(RuntimeError, match="not open"):
        blocking.Producer("h:1").send("t", b"")


@pytest.mark.parametrize(
    ("serializer", "value", "data"),
    [
        (BYTES, b"\xff", b"\xff"),
        (TEXT, "çay", b"\xc3\xa7ay"),
        (JSON, {"ç": [1, None]}, b'{"\xc3\xa7":[1,null]}'),
        (MSGPACK, {"a": [1, b"x"]}, b"\x81\xa1a\x92\x01\xc4\x01x"),
    ],
)
def test_serializers(serializer, value, data):
    assert serializer.encode(value) == data
    assert serializer.decode(data) == value


def test_every_export_in_the_stub_loads():
    stub = ast.parse(Path(client.__file__).with_suffix(".pyi").read_text())
    names = [alias.asname for statement in stub.body for alias in statement.names]
    assert sorted(names) == client.__all__ == dir(client)
    assert all(getattr(client, name) for name in names)
    assert not hasattr(client, "Cluster")


def test_admin_loads_no_more_than_it_needs():
    script = "import sys; from kafkalite.client import Admin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "kafkalite.protocol.messages.metadata" in loaded
    assert {"cramjam", "msgspec", "kafkalite.protocol.messages.create_topics"}.isdisjoint(loaded)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def public(names):
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("form", [blocking, aio])
@pytest.mark.parametrize("name", ["Admin", "Producer", "Consumer"])
def test_every_form_has_the_same_methods_and_options(name, form):
    original, twin = getattr(client, name), getattr(form, name)
    for method in public(dir(original)):
        ours, theirs = getattr(twin, method), getattr(original, method)
        if callable(theirs):
            assert parameters(ours) == parameters(theirs), method
            is_async = form is aio and inspect.iscoroutinefunction(theirs)
            assert inspect.iscoroutinefunction(ours) == is_async, method
    assert public(dir(twin)) == public(dir(original)) | {"open", "close"}
    assert inspect.signature(twin) == inspect.signature(original)
    assert twin(bootstrap="h:1", timeout=3)._client._cluster.timeout == 3
    with pytest.raises(TypeError, match="unexpected keyword argument 'time_out'"):
        twin("h:1", time_out=3)
