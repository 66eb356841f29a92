"""Running the dashboard, and calling it as its page does."""

import contextlib
import http.client
import json
import os
import subprocess
from urllib.parse import urlencode, urlsplit

from kafkalite.client.blocking import Producer
from kafkalite.registry import Schema
from tests.support.commands import running


@contextlib.contextmanager
def kl_ui(bootstrap, *flags, env=None):
    arguments = "--bootstrap-server", bootstrap, "--port", 0, *flags
    environment = os.environ | (env or {})
    with running(
        "kl-ui", *arguments, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield Dashboard(process.stdout.readline().split()[-1])


class Dashboard:
    def __init__(self, url):
        self.url, _, self.token = url.partition("/#token=")
        self._login = {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def request(self, method, path, body=None, headers=None):
        """The response, with its body read into `data`."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        with contextlib.closing(connection):
            connection.request(method, path, body, self._login | (headers or {}))
            response = connection.getresponse()
            response.data = response.read()
            return response

    def get(self, call, /, **query):
        response = self.request("GET", f"/api/{call}?{urlencode(query)}")
        assert response.status == 200, response.data
        return json.loads(response.data)

    def attempt(self, call, body, headers=None):
        headers = {"Content-Type": "application/json", **(headers or {})}
        response = self.request("POST", f"/api/{call}", json.dumps(body), headers)
        return response.status, json.loads(response.data)

    @contextlib.contextmanager
    def running_sql(self, text, **options):
        """The events of a script, as they come. Leaving the block ends it."""
        body, headers = json.dumps({"text": text, **options}), {"Content-Type": "application/json"}
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        with contextlib.closing(connection):
            connection.request("POST", "/api/sql", body, self._login | headers)
            with connection.getresponse() as response:
                assert response.status == 200, response.read()
                yield map(json.loads, response)

    def sql(self, text):
        """All the events of a script that must succeed."""
        with self.running_sql(text) as stream:
            events = list(stream)
        assert events[-1] == {"type": "done"}, events
        return events

    def post(self, call, /, **body):
        status, answer = self.attempt(call, body)
        assert status == 200, answer
        return answer


def order_schema(*more_fields, doc=""):
    fields = [{"name": "id", "type": "long"}, {"name": "item", "type": "string"}, *more_fields]
    return Schema(json.dumps({"type": "record", "name": "Order", "doc": doc, "fields": fields}))


def write(bootstrap, topic, count):
    with Producer(bootstrap) as producer:
        for _ in range(count):
            producer.send(topic, b"x" * 100)


def write_and_abort(bootstrap, topic, aborted):
    """One committed record, and then a transaction of this many batches, which is aborted."""
    with Producer(bootstrap, transactional_id=topic) as producer:
        with producer.transaction():
            producer.send(topic, b"kept")
        with contextlib.suppress(InterruptedError), producer.transaction():
            for _ in range(aborted):
                producer.send(topic, b"dropped").wait()
            raise InterruptedError
